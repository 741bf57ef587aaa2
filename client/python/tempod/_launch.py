"""The package's commands. Each execs the program of its name, so signals reach it directly."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _exec(name: str) -> NoReturn:
    program = Path(__file__).parent / "bin" / name
    # `tempoctl calibrate` runs in the environment that the package is installed in.
    os.environ.setdefault("TEMPOD_PYTHON", sys.executable)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [str(program), *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: cannot run {program}: {error.strerror}; install tempod's wheel again")


def tempod() -> NoReturn:
    _exec("tempod")


def tempoctl() -> NoReturn:
    _exec("tempoctl")


def demo() -> NoReturn:
    _exec("tempod-demo")
