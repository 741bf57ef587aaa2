"""The error that a user can act on."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class CalibrationError(Exception):
    """Its message is one line that names the cause and the fix."""


@contextmanager
def reporting_kernel_errors(kernel: str, doing: str) -> Iterator[None]:
    """Turns whatever a kernel's code raises into one line that says where it came from."""
    try:
        yield
    except CalibrationError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        first_line = str(error).strip().partition("\n")[0]
        raise CalibrationError(
            f"the kernel {kernel} failed {doing} ({type(error).__name__} at {place.filename}:"
            f"{place.lineno}: {first_line}); fix it, or use another --kernel"
        ) from error
