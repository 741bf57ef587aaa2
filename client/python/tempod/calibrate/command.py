"""What both command lines share. It imports no torch, so it can say that torch is missing."""

import argparse
import sys
from collections.abc import Callable

from .errors import CalibrationError

INTERRUPTED = 130


def whole_number(highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= highest):
            raise argparse.ArgumentTypeError(f"give a whole number from 1 to {highest}")
        return int(text)

    return parse


def say(line: str) -> None:
    print(f"calibrate: {line}", file=sys.stderr)


def exit_status(work: Callable[[], None], if_interrupted: str) -> int:
    """Runs `work`, and turns what a user can fix into one line on standard error."""
    try:
        if sys.version_info < (3, 10):  # noqa: UP036
            raise CalibrationError(f"{sys.executable} is too old; use Python 3.10 or later")
        work()
    except KeyboardInterrupt:
        say(if_interrupted)
        return INTERRUPTED
    except ModuleNotFoundError as error:
        say(
            f"{sys.executable} has no {error.name}; install it, or use your engine's Python "
            "(--python, for tempoctl); `tempoctl profile` gives an estimate without either"
        )
        return 1
    except (CalibrationError, OSError) as error:
        say(str(error))
        return 1
    return 0
