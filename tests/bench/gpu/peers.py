"""The mappers that tempod's are timed against: two floors, and the engines' own ways."""

from dataclasses import dataclass

import numpy as np
import torch
import triton
from torch import Tensor

from . import peer_kernels
from .device import Work
from .layers import TOP_K, Layers
from .mappers import Mapper
from .peer_kernels import BLOCK


@dataclass(frozen=True)
class EngineMaps:
    """In int64, as both engines keep them."""

    replica_counts: Tensor  # [layers, experts]
    replica_slots: Tensor  # [layers, experts, the most replicas], padded with -1
    first_slots: Tensor  # [layers, experts]


def engine_maps(layers: Layers) -> EngineMaps:
    counts = np.stack([np.bincount(placement.phy2log) for placement in layers.placements])
    slots = np.full((*counts.shape, counts.max()), -1, np.int64)
    for layer, placement in enumerate(layers.placements):
        filled = np.arange(slots.shape[2]) < counts[layer, :, None]
        slots[layer][filled] = np.argsort(placement.phy2log, kind="stable")
    maps = (counts, slots, slots[:, :, 0].copy())
    return EngineMaps(*(torch.from_numpy(each).to(layers.ids.device) for each in maps))


class Peer(Mapper):
    def __init__(self, layers: Layers, maps: EngineMaps) -> None:
        super().__init__(layers)
        self.maps = maps
        self.total = self.ids[0].numel()
        self.grid = (triton.cdiv(self.total, BLOCK),)


class Empty(Peer):
    name = "empty"

    def map(self, layer: int) -> None:
        peer_kernels.empty[(1,)](num_warps=1)

    def check(self, replay: Work) -> None:
        """It has no result."""


class Gather(Peer):
    name = "gather"

    def map(self, layer: int) -> None:
        peer_kernels.gather[self.grid](
            self.ids[layer], self.slots[layer], self.maps.first_slots[layer], self.total, BLOCK
        )


class Recorder(Peer):
    """An engine's mapper, which also counts each slot's tokens."""

    load: Tensor

    def __init__(self, layers: Layers, maps: EngineMaps) -> None:
        super().__init__(layers, maps)
        self.load = self.ids.new_zeros(len(self.ids), self.slot_count)


class SglangDynamic(Recorder):
    """A random replica, then the recorder's scatter: one torch operation at a time."""

    name = "sglang-dynamic"

    def map(self, layer: int) -> None:
        experts = self.ids[layer].view(-1)
        draws = torch.randint_like(experts, 1 << 16)
        replicas = draws % self.maps.replica_counts[layer][experts]
        slots = self.maps.replica_slots[layer][experts, replicas].int()
        self.slots[layer] = slots.view(-1, TOP_K)
        real = slots != -1
        self.load[layer].scatter_add_(0, slots.masked_fill(~real, 0).long(), real.int())


class SglangStatic(Recorder):
    name = "sglang-static"

    def map(self, layer: int) -> None:
        peer_kernels.gather_with_histogram[self.grid](
            self.ids[layer],
            self.slots[layer],
            self.maps.first_slots[layer],
            self.load[layer],
            self.valid_tokens,
            self.total,
            self.experts,
            self.slot_count,
            TOP_K,
            triton.next_power_of_2(self.slot_count + 1),
            BLOCK,
        )


class Vllm(Recorder):
    name = "vllm"

    def __init__(self, layers: Layers, maps: EngineMaps) -> None:
        super().__init__(layers, maps)
        self.recording = self.ids.new_ones(1, dtype=torch.bool)

    def map(self, layer: int) -> None:
        peer_kernels.hash_with_atomics[self.grid](
            self.ids[layer],
            self.slots[layer],
            self.maps.replica_counts[layer],
            self.maps.replica_slots[layer],
            self.load[layer],
            self.recording,
            self.valid_tokens,
            self.total,
            self.experts,
            self.maps.replica_slots.shape[2],
            TOP_K,
            BLOCK,
        )


RECORDERS: tuple[type[Recorder], ...] = (SglangDynamic, SglangStatic, Vllm)
PEERS: tuple[type[Peer], ...] = (Empty, Gather, *RECORDERS)
