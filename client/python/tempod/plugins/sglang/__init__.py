"""The SGLang plugin; docs/engines.md is its manual. SGLang calls `register` in each process."""

import sys

from tempod.plugins.settings import enabled


def _in_detokenizer() -> bool:
    """It runs no model, and hooks would make it import all the code that does."""
    loaded = sys.modules.keys()
    managers = "sglang.srt.managers"
    return f"{managers}.detokenizer_manager" in loaded and f"{managers}.scheduler" not in loaded


def register() -> None:
    if enabled() and not _in_detokenizer():
        from tempod.plugins.sglang.plugin import Plugin

        Plugin().register()
