"""torch.ops.tempod, which is how a route appears in a compiled graph.

Routes commute, and steps and placements stay outside graphs, so data flow orders them enough.
"""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tempod.errors import BadArgumentError

_routers: dict[int, Callable[..., Tensor]] = {}
# Not addresses: engines cache compiled graphs on disk, handles and all, for their next start.
_handles = itertools.count(1)


def register(router: Callable[..., Tensor]) -> int:
    handle = next(_handles)
    _routers[handle] = router
    return handle


def unregister(handle: int) -> None:
    _routers.pop(handle, None)


def _route(ids: Tensor, handle: int, *rest: Any) -> Tensor:
    if handle not in _routers:
        raise BadArgumentError(f"no open client has the handle {handle}")
    return _routers[handle](ids, *rest)


def _shape_of_route(ids: Tensor, *_: Any) -> Tensor:
    return ids.new_empty(ids.shape)


_library = torch.library.Library("tempod", "DEF")
# With SymInt, one compiled function serves every layer.
_ARGUMENTS = (
    "Tensor ids, SymInt handle, SymInt layer, SymInt micro_batch, Tensor? valid_tokens, "
    "bool mask_padding, Tensor? weights"
)
# Two ops, because Inductor fails on an optional mutable argument that is None.
_library.define(f"route({_ARGUMENTS}) -> Tensor")
_library.define(
    f"route_and_count({_ARGUMENTS}, Tensor(a!) slot_counts, Tensor? slot_counts_on) -> Tensor"
)
for _name in ("route", "route_and_count"):
    _library.impl(_name, _route, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tempod::{_name}", _shape_of_route, lib=_library)
