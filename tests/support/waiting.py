import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")

TIMEOUT_S = 180  # allows for a loaded machine


def eventually(condition: Callable[[], Value]) -> Value:
    """Polls `condition`, and returns its first true value."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"it did not come true in {TIMEOUT_S} s"
        time.sleep(0.02)
    return value
