"""Writes that a crash cannot leave half done."""

import os
from pathlib import Path

from .errors import CalibrationError


def require_writable(path: Path) -> None:
    """Called before the work, so that a mistyped path costs no time."""
    if path.exists() and not path.is_file():
        raise CalibrationError(f"{path} is not a plain file; give another --output")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise CalibrationError(f"cannot write in the folder {path.parent}; give another --output")


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
