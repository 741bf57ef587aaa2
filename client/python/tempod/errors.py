"""What the Python API raises."""


class TempodError(RuntimeError):
    """The library, the device or the system failed."""


class BadArgumentError(TempodError, ValueError):
    """The call was refused, and nothing was changed."""
