"""Hooks in SGLang's registry, and the checks that they fit and that they took."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from tempod.plugins.decline import UnsupportedError, unknown_version


def _parameters(function: Callable[..., Any]) -> list[str]:
    """As in a definition, "*" stands before those that are passed by keyword only."""
    names: list[str] = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in names:
            names.append("*")
        names.append(each.name)
    return names


class Hook:
    """Makes `target(...)` call `around(original, ...)`, once SGLang has applied its hooks.

    The target must take `parameters`. A last "..." allows more, for a hook that passes them on;
    where we replace the target, a new parameter is a feature that we would lose.
    """

    def __init__(self, target: str, parameters: str, around: Callable[..., Any]) -> None:
        self._target = f"sglang.srt.{target}"
        self._around = around
        try:
            self._original = pkgutil.resolve_name(self._target)
        except (ImportError, AttributeError) as error:
            raise unknown_version("SGLang", f"it has no {target}") from error
        found = _parameters(self._original)
        wanted = parameters.removesuffix("...").split()
        if (found[: len(wanted)] if parameters.endswith("...") else found) != wanted:
            raise unknown_version("SGLang", f"{target} takes {', '.join(found) or 'nothing'}")

    def register(self) -> None:
        from sglang.srt.plugins.hook_registry import HookRegistry, HookType

        HookRegistry.register(self._target, self._around, HookType.AROUND)

    def require_applied(self) -> None:
        """SGLang only logs a hook that fails. A module may also hold on to the bare function."""
        name = self._target.rpartition(".")[2]
        held = [
            getattr(module, "__dict__", {}).get(name)
            for path, module in sys.modules.copy().items()
            if path.startswith("sglang.")
        ]
        if any(each is self._original for each in [pkgutil.resolve_name(self._target), *held]):
            raise UnsupportedError(
                f"the hook on {self._target} did not take",
                "see SGLang's log above, and try SGLANG_PLUGINS=tempod to leave other plugins out",
            )
