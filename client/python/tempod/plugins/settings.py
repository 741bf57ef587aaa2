"""The plugins' environment variables."""

import os
import re
from dataclasses import dataclass

from tempod.plugins.decline import UnsupportedError

_OFF = ("", "off", "0", "false", "no")
_ON = ("on", "1", "true", "yes")


@dataclass(frozen=True)
class Settings:
    group: str = "default"
    socket: str | None = None
    tls: str | None = None
    transport: str | None = None  # None: by the nodes and the socket
    place: bool = False
    max_moves: int | None = None
    start_timeout_s: int = 120

    @property
    def over_tcp(self) -> bool:
        return self.socket is not None and self.socket.startswith("tcp://")


def enabled() -> bool:
    """True for a misspelt value too, so that `read_settings` gets to report it."""
    return os.getenv("TEMPOD", "").strip().lower() not in _OFF


def read_settings() -> Settings:
    _word("TEMPOD", (*_OFF, *_ON, "strict"), "on, strict or off")
    group = os.getenv("TEMPOD_GROUP") or Settings.group
    if not re.fullmatch(r"[!-~]{1,48}", group):  # leaves room for a pipeline stage's suffix
        raise _bad("TEMPOD_GROUP", "at most 48 ASCII characters with no spaces")
    return Settings(
        group=group,
        socket=os.getenv("TEMPOD_SOCKET") or None,
        tls=os.getenv("TEMPOD_TLS") or None,
        transport=_word("TEMPOD_TRANSPORT", ("", "shm", "grpc", "nccl"), "shm, grpc or nccl")
        or None,
        place=_word("TEMPOD_PLACE", (*_OFF, *_ON), "1 or 0") in _ON,
        max_moves=_number("TEMPOD_PLACE_MAX_MOVES"),
        start_timeout_s=_number("TEMPOD_START_TIMEOUT") or Settings.start_timeout_s,
    )


def _bad(name: str, wanted: str) -> UnsupportedError:
    return UnsupportedError(f"{name} is {os.environ[name]!r}", f"set it to {wanted}")


def _word(name: str, words: tuple[str, ...], wanted: str) -> str:
    word = os.getenv(name, "").strip().lower()
    if word not in words:
        raise _bad(name, wanted)
    return word


def _number(name: str) -> int | None:
    text = os.getenv(name, "").strip()
    if text and not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise _bad(name, "a whole number from 1 to 999999999")
    return int(text) if text else None
