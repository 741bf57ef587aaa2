"""Keeps the client's placement equal to SGLang's, and puts tempod's in SGLang's form."""

from collections.abc import Iterable

import torch
from sglang.srt.eplb.expert_location import get_global_expert_location_metadata
from torch import Tensor

from tempod.plugins.session import Session


def _installed() -> Tensor:
    phy2log: Tensor = get_global_expert_location_metadata().physical_to_logical_map_cpu
    return phy2log


def _writes_to(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


class PlacementFollower:
    def __init__(self, session: Session, layers: Iterable[int]) -> None:
        self._session = session
        self._layers = list(layers)
        self._remember()

    def follow(self) -> None:
        """Call it on the stream that has just moved the weights."""
        changed = (_installed() != self._rows).any(dim=1).tolist()
        for layer in self._layers:
            if changed[layer]:
                self._session.set_placement(layer, _installed()[layer])
        self._remember()

    def follow_if_touched(self) -> None:
        """Cheap enough for each step. A change that no hook saw would corrupt the output."""
        if _installed() is not self._source or _writes_to(self._source) != self._writes:
            self.follow()

    def next_maps(self) -> tuple[Tensor, Tensor, Tensor] | None:
        """tempod's placement, as `rebalance_experts` returns one, or None to leave it to EPLB."""
        phy2log = self._session.next_placement(_installed())
        if phy2log is None:
            return None
        experts = get_global_expert_location_metadata().num_logical_experts
        return phy2log, *_replicas(phy2log, experts)

    def _remember(self) -> None:
        self._source = _installed()
        self._writes = _writes_to(self._source)
        self._rows = self._source.clone()


def _replicas(phy2log: Tensor, experts: int) -> tuple[Tensor, Tensor]:
    """Each expert's slots, [layers, experts, most replicas] padded with -1, and their number."""
    layers, slots = phy2log.shape
    count = phy2log.new_zeros(layers, experts).scatter_add_(1, phy2log, torch.ones_like(phy2log))
    expert, slot = phy2log.sort(dim=1, stable=True)
    replica = torch.arange(slots) - (count.cumsum(1) - count).gather(1, expert)
    log2phy = phy2log.new_full((layers, experts, int(count.max())), -1)
    log2phy[torch.arange(layers)[:, None], expert, replica] = slot
    return log2phy, count
