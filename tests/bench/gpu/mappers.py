"""What maps a model's ids to slots, how its results are checked, and tempod's own mappers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from .device import Work
from .errors import require
from .layers import Layers
from .rank import Rank
from .solver import Search, count, require_plan, search_batch


def row_counts(rows: Tensor, bins: int) -> Tensor:
    """[layers, ...] of ids to [layers, bins]."""
    flat = rows.flatten(1).long()
    return flat.new_zeros(len(flat), bins).scatter_add_(1, flat, torch.ones_like(flat))


class Mapper(ABC):
    name: str
    load: Tensor | None = None  # [layers, slots], if it counts each slot's tokens

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.ids = layers.ids
        self.experts = layers.placements[0].experts
        self.slot_count = layers.placements[0].slots
        self.slots = [torch.empty_like(ids) for ids in self.ids]
        self.valid_tokens = self.ids.new_tensor([self.ids.shape[1]])

    @abstractmethod
    def map(self, layer: int) -> None: ...

    def map_all(self) -> None:
        for layer in range(len(self.ids)):
            self.map(layer)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Replays are timed inside this."""
        yield

    def check(self, replay: Work) -> None:
        """Raises unless `replay`, a capture of map_all, gives the right result."""
        for slots in self.slots:
            slots.fill_(-1)
        if self.load is not None:
            self.load.zero_()
        replay()
        picked = torch.stack(self.slots).flatten(1).long()
        in_range = ((picked >= 0) & (picked < self.slot_count)).all()
        require(in_range, f"{self.name} left an id without a slot")
        held = self.layers.phy2log().gather(1, picked)
        require(held.equal(self.ids.flatten(1)), f"{self.name} sent a token to the wrong expert")
        if self.load is not None:
            wanted = row_counts(picked, self.slot_count)
            require(self.load.long().equal(wanted), f"{self.name} miscounted the slots")


class Tempod(Mapper):
    name = "tempod"

    def __init__(self, layers: Layers, rank: Rank) -> None:
        super().__init__(layers)
        self.rank = rank

    def map(self, layer: int) -> None:
        self.rank.route(layer, self.ids[layer], self.slots[layer], self.valid_tokens)

    def check(self, replay: Work) -> None:
        self.rank.begin_step(0)
        super().check(replay)
        self.rank.end_step()
        wanted = row_counts(self.ids, self.experts).cpu().numpy()
        require(np.array_equal(self.rank.await_counts(), wanted), f"{self.name} miscounted")


class TempodWithSlots(Tempod):
    """It also counts each slot's tokens for the engine's own recorder, as under vLLM."""

    name = "tempod-slots"
    load: Tensor

    def __init__(self, layers: Layers, rank: Rank) -> None:
        super().__init__(layers, rank)
        self.load = self.ids.new_zeros(len(self.ids), self.slot_count)
        self.recording = self.ids.new_ones(1, dtype=torch.bool)

    def map(self, layer: int) -> None:
        ids, slots = self.ids[layer], self.slots[layer]
        self.rank.route(layer, ids, slots, self.valid_tokens, self.load[layer], self.recording)


class SameStepByTable(Tempod):
    """What a size class pays that keeps tables, in a group that can search."""

    name = "same-step-table"

    def __init__(self, layers: Layers, rank: Rank, search: Search | None = None) -> None:
        super().__init__(layers, rank)
        self.shares = np.stack([placement.uniform_shares() for placement in layers.placements])
        rank.set_tables(0, self.shares, search)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Outside a step, the kernel neither searches nor keeps a checksum."""
        self.rank.begin_step(0)
        yield
        self.rank.end_step()


class SameStep(SameStepByTable):
    name = "same-step"

    def __init__(self, layers: Layers, rank: Rank, search: Search) -> None:
        super().__init__(layers, rank, search)
        each_layer = zip(layers.placements, self.shares, self.ids.cpu().numpy(), strict=True)
        searches = [
            search_batch(search, placement, shares, count(ids, self.experts))
            for placement, shares, ids in each_layer
        ]
        self.plans = np.stack([plan for plan, _ in searches])
        self.rounds_taken = fmean(taken for _, taken in searches)

    def check(self, replay: Work) -> None:
        super().check(replay)
        require_plan(row_counts(torch.stack(self.slots), self.slot_count).cpu().numpy(), self.plans)


TEMPODS = (Tempod, TempodWithSlots)
