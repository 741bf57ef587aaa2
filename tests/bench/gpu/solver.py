"""The sampler, placement, tables, search, cost model and fit that tempoctl uses."""

from collections.abc import Sequence
from ctypes import byref, c_char_p, c_double, c_int
from dataclasses import asdict, dataclass, fields
from functools import cache

import numpy as np

from .errors import require
from .library import Counts, Floats, Ids, call


@cache
def _cost_terms() -> tuple[str, ...]:
    """The library's names for a cost's terms, in the order in which it takes their values."""
    names: list[str] = []
    while True:
        name = c_char_p()
        call("cost_term", len(names), byref(name))
        if name.value is None:
            return tuple(names)
        names.append(name.value.decode())


@dataclass(frozen=True)
class Cost:
    """A term that the library has and this class lacks is 0."""

    a: float = 0
    b: float = 0
    b2: float = 0
    tile: float = 128
    c: float = 0
    beta: float = 0
    c2: float = 0
    gamma: float = 0

    def packed(self) -> Floats:
        values = asdict(self)
        return np.array([values.get(name, 0) for name in _cost_terms()], np.float64)

    @classmethod
    def unpacked(cls, packed: Floats) -> "Cost":
        values = dict(zip(_cost_terms(), packed.tolist(), strict=True))
        return cls(**{field.name: values[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Fit:
    cost: Cost
    mean_error: float  # relative


@dataclass(frozen=True)
class Placement:
    ranks: int
    experts: int
    phy2log: Ids  # [slots]

    @property
    def slots(self) -> int:
        return len(self.phy2log)

    def packed(self) -> tuple[object, ...]:
        return self.ranks, self.experts, self.slots, self.phy2log

    def uniform_shares(self) -> Floats:
        shares: Floats = 1 / np.bincount(self.phy2log)[self.phy2log]
        return shares


@dataclass(frozen=True)
class Plan:
    shares: Floats  # [slots]
    rounds: int | None  # of its search, if batches are searched


@dataclass(frozen=True)
class Search:
    cost: Cost
    rounds: int


def warm_up_steps() -> int:
    """How many steps a replay records before its first table."""
    steps = c_int()
    call("warm_up_steps", byref(steps))
    return steps.value


def zipf_weights(experts: int, skew: float) -> Floats:
    """[experts], descending from 1."""
    weights = np.empty(experts, np.float64)
    call("zipf_weights", experts, c_double(skew), weights)
    return weights


def draw_ids(weights: Floats, tokens: int, top_k: int, seed: int) -> Ids:
    """[tokens, top_k]: distinct experts for each token, each as often as its weight says."""
    ids = np.empty((tokens, top_k), np.int32)
    call("draw_ids", weights.astype(np.float64), len(weights), seed, tokens, top_k, ids)
    return ids


def count(ids: Ids, bins: int) -> Counts:
    return np.bincount(ids.ravel(), minlength=bins).astype(np.uint32)


def eplb_placement(load: Floats | Counts, ranks: int, slots: int) -> Placement:
    phy2log = np.empty(slots, np.int32)
    call("place", load.astype(np.float64), len(load), ranks, slots, phy2log)
    return Placement(ranks, len(load), phy2log)


def plan_after(policy: str, cost: Cost, placement: Placement, history: Counts) -> Plan:
    """What serves the step after `history`, which is [steps, experts]."""
    shares, rounds = np.empty(placement.slots, np.float64), c_int()
    layer = (cost.packed(), *placement.packed())
    call("plan_after", policy.encode(), *layer, len(history), history, shares, byref(rounds))
    return Plan(shares, rounds.value if rounds.value >= 0 else None)


def search_batch(
    search: Search, placement: Placement, shares: Floats, counts: Counts
) -> tuple[Counts, int]:
    """The tokens that same-step gives each slot, and the rounds that it takes."""
    dispatch, taken = np.empty(placement.slots, np.uint32), c_int()
    layer = (search.cost.packed(), *placement.packed(), shares)
    call("search", *layer, search.rounds, counts, dispatch, byref(taken))
    return dispatch, taken.value


def require_plan(routed: Counts, planned: Counts) -> None:
    """A kernel that quietly went by its table would route correctly, and be timed too low."""
    require(np.array_equal(routed, planned), "same-step did not follow the solver's plan")


def table_launch_us(picks: int) -> float:
    launch = c_double()
    call("table_launch", picks, byref(launch))
    return launch.value


def search_launch_us(picks: int, rounds: float) -> float:
    launch = c_double()
    call("search_launch", picks, c_double(rounds), byref(launch))
    return launch.value


def makespan_us(cost: Cost, placement: Placement, dispatch: Counts) -> float:
    makespan = c_double()
    call("makespan", cost.packed(), *placement.packed(), dispatch, byref(makespan))
    return makespan.value


def fit_cost(timings: Sequence[tuple[int, int, float]]) -> Fit:
    """A timing is a row of `tempoctl fit`'s input: active experts, tokens, µs."""
    cost, mean_error = Cost().packed(), c_double()
    call("fit", np.array(timings, np.float64), len(timings), cost, byref(mean_error))
    return Fit(Cost.unpacked(cost), mean_error.value)
