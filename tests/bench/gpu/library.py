"""Calls into libtempod_bench.so, which is built from native/."""

import ctypes
import os
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .errors import BenchError, require

Ids = NDArray[np.int32]
Counts = NDArray[np.uint32]
Floats = NDArray[np.float64]


def library_path() -> Path:
    return Path(os.environ.get("TEMPOD_BUILD", "build")).resolve() / "lib/libtempod_bench.so"


@cache
def _library() -> ctypes.CDLL:
    path = library_path()
    require(path.exists(), f"{path} is missing; build tempod_bench, or set TEMPOD_BUILD")
    return ctypes.CDLL(str(path))


def call(name: str, *arguments: object) -> None:
    """An int goes as a C int, and an array as its address. Wrap other addresses in c_void_p."""
    function = getattr(_library(), f"tempod_bench_{name}")
    function.restype = ctypes.c_char_p
    if error := function(*map(_to_c, arguments)):
        raise BenchError(error.decode())


def _to_c(argument: object) -> object:
    if not isinstance(argument, np.ndarray):
        return argument
    require(argument.flags.c_contiguous, "the library takes contiguous arrays only")
    return ctypes.c_void_p(argument.ctypes.data)
