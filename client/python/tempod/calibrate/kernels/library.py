"""Imports a kernel's package, which only the users of that kernel have."""

import sys
from importlib import import_module
from types import ModuleType

from ..errors import CalibrationError


def import_library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise CalibrationError(
            f"{sys.executable} has no module {error.name}; use the Python that your engine runs "
            "in, or another --kernel"
        ) from error
