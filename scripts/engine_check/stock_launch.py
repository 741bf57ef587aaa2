"""A launch line without EPLB or replicas, which can cost an engine its fastest kernels."""

import re

from engine_process import CheckError

_SPACE = r"(?:\s|\\\n)+"
# One word of the shell's, with its quotes.
_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^)]*\)|\\.|[^\s'"\\;&|<>()])+"""
_WITH_VALUE = r"eplb-[\w.-]+|ep-num-redundant-experts|ep-dispatch-algorithm|init-expert-location"
_FLAGS = re.compile(
    rf"{_SPACE}--(?:enable[-_]eplb(?![\w-])"
    rf"|(?:{_WITH_VALUE}|eplb_[\w.-]+)(?:(?:=|{_SPACE}(?!-)){_WORD})?)"
)


def without_replicas(launch: str) -> str:
    stock, removed = _FLAGS.subn("", launch)
    if not removed:
        raise CheckError(
            "the launch line has no EPLB flags to take out; give the line that you would use "
            "without EPLB or replicas as --stock-launch (STOCK=, for make)"
        )
    return stock
