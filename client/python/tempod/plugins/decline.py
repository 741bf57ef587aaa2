"""How a plugin says that it cannot serve, and leaves the engine as it was."""

import logging
import os
from importlib.metadata import version

from tempod.errors import TempodError

# With no handler anywhere, Python prints warnings on standard error, so these lines are never lost.
log = logging.getLogger("tempod")


class UnsupportedError(TempodError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return " ".join(f"{self.cause}; {self.fix}".split())


def unknown_version(engine: str, cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"{engine} {version(engine.lower())} is not one that the plugin knows ({cause})",
        "install a version listed in docs/engines.md",
    )


def no_replicas(fix: str) -> UnsupportedError:
    return UnsupportedError("no expert has a second replica, so there is nothing to dispatch", fix)


def strict() -> bool:
    return os.getenv("TEMPOD", "").strip().lower() == "strict"


def decline(problem: UnsupportedError) -> None:
    """Logs one line, or raises in strict mode.

    Where ranks might differ, raise the problem inside `start` instead, which tells the others.
    """
    if strict():
        raise TempodError(f"TEMPOD=strict, and tempod cannot serve: {problem}") from problem
    log.warning("tempod is off, and the engine routes by itself: %s", problem)
