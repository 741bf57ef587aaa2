"""Wrappers around vLLM's functions, and the checks that those are the ones we know."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from tempod.plugins.decline import unknown_version


def wrapping(
    owner: object, name: str, around: Callable[..., Any]
) -> contextlib.AbstractContextManager[Any]:
    """While it is entered, `owner.name(...)` calls `around(original, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    return mock.patch.object(owner, name, wrapper)


@contextlib.contextmanager
def probing() -> Iterator[None]:
    """A module or an attribute that is missing means another version of vLLM."""
    try:
        yield
    except (AttributeError, ImportError) as error:
        raise unknown_version("vLLM", str(error)) from error


def require_parameters(function: Callable[..., Any], names: str, *, only: bool = True) -> None:
    """Where we replace a function, a new parameter is a feature that we would lose."""
    found = [name for name in inspect.signature(function).parameters if name != "self"]
    if not (found == names.split() if only else set(names.split()) <= set(found)):
        raise unknown_version(
            "vLLM", f"{function.__qualname__} takes {', '.join(found) or 'nothing'}"
        )
