"""Keeps tempod's slot lists equal to vLLM's, and offers tempod's placement to vLLM's rebalance."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from torch import Tensor
from vllm.distributed.eplb import async_worker

from tempod.plugins.session import Session
from tempod.plugins.vllm.hooks import wrapping
from tempod.plugins.vllm.served_model import ServedModel


class Placements:
    """vLLM commits a map on the engine's thread and stream, just after the weights' last copy."""

    def __init__(self, session: Session, served: ServedModel, undo: ExitStack) -> None:
        self._session = session
        self._eplb = served.eplb
        self._maps = served.maps
        self._seen = self._writes()
        for owner, name, around in (
            (type(served.maps), "_commit_eplb_maps", self._commit_all),
            (type(served.maps), "_commit_eplb_maps_for_layer", self._commit_layer),
            (served.eplb, "rearrange", self._rearrange),
            (async_worker, "run_rebalance_experts", self._plan_in_background),
        ):
            undo.enter_context(wrapping(owner, name, around))

    def catch_up(self) -> None:
        """Stale slots would corrupt the output, so a write that passed our hooks is read back."""
        if self._writes() != self._seen:
            self._follow(dict(enumerate(self._maps.physical_to_logical_map.tolist())))

    def _writes(self) -> int:
        """torch counts the writes to a tensor and its views, on the host."""
        writes: int = self._maps.logical_to_physical_map._version
        return writes

    def _follow(self, rows: dict[int, Any]) -> None:
        for layer, phy2log in rows.items():
            self._session.set_placement(layer, phy2log)
        self._seen = self._writes()

    def _commit_all(
        self, original: Callable[..., None], maps: Any, new_physical_to_logical_map: Tensor
    ) -> None:
        original(maps, new_physical_to_logical_map)
        if maps is self._maps:
            self._follow(dict(enumerate(new_physical_to_logical_map)))

    def _commit_layer(
        self,
        original: Callable[..., None],
        maps: Any,
        new_physical_to_logical_map: Tensor,
        layer: int,
    ) -> None:
        self.catch_up()
        original(maps, new_physical_to_logical_map, layer)
        if maps is self._maps:
            self._follow({layer: new_physical_to_logical_map})

    def _rearrange(
        self, original: Callable[..., Any], is_profile: bool = False, *args: Any, **kwargs: Any
    ) -> Any:
        if is_profile or self._eplb.is_async:
            return original(is_profile, *args, **kwargs)
        # One policy plans for every model in turn, and is not told which.
        turns = iter(self._eplb.model_states.values())

        def plan(engines_policy: Callable[..., Tensor], stats: Any, current: Tensor) -> Tensor:
            ours = self._next_placement(next(turns), current)
            return engines_policy(stats, current) if ours is None else ours

        with wrapping(self._eplb.policy, "rebalance_experts", plan):
            return original(is_profile, *args, **kwargs)

    def _plan_in_background(
        self, original: Callable[..., Tensor], maps: Any, eplb: Any, current: Tensor, stream: Any
    ) -> Tensor:
        ours = self._next_placement(maps, current)
        return original(maps, eplb, current, stream) if ours is None else ours

    def _next_placement(self, maps: Any, current: Tensor) -> Tensor | None:
        ours = self._session.next_placement(current) if maps is self._maps else None
        return None if ours is None else ours.to(current)
