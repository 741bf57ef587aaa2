"""Routes an MoE layer's tokens to replicas by tempod's tables. See docs/client.md."""

from typing import TYPE_CHECKING, Any

from tempod.errors import BadArgumentError, TempodError

if TYPE_CHECKING:
    from tempod.client import Client, Stats

__all__ = ["BadArgumentError", "Client", "Stats", "TempodError"]


def __getattr__(name: str) -> Any:
    # The commands and the plugins' entry points import this package, and must not pay for torch.
    if name in ("Client", "Stats"):
        from tempod import client

        return getattr(client, name)
    raise AttributeError(f"module 'tempod' has no attribute {name!r}")
