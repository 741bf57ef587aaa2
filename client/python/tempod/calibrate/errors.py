"""The error that a user can act on."""


class CalibrationError(Exception):
    """Its message is one line that names the cause and the fix."""


def summary(error: BaseException) -> str:
    """Another library's error, in one line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__
