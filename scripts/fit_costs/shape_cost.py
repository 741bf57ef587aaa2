"""A cost whose constants grow with the experts' shape, and its fit by least relative error."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]

# A term that ends in _w is for each million of hidden x ffn, and one in _h for each thousand of
# hidden. a_more is added to a from MORE_FROM tokens a rank, where kernels sort in more launches.
TERMS = ("a", "a_more", "a_h", "b_w", "b2_w", "c", "beta_w", "beta_h", "delta_h")
MEMORY = np.isin(TERMS, ["a", "a_more", "a_h", "b_w", "b2_w"])
COMPUTE = np.isin(TERMS, ["c", "beta_w", "beta_h"])
MORE_FROM = 8

DEEPGEMM_TILE = 128
# The other kernels pick theirs by the batch. One fitted to each kind carries over worse.
OTHER_TILE = 32
# How firmly a term is held to its start, so that one which the timings leave free stays sane.
PRIOR = 0.3
SMOOTHING = 0.02


@dataclass(frozen=True)
class Loads:
    """What some ranks were given, and what they took. Each is [rows], but for `tokens`."""

    hidden: Array
    ffn: Array
    tokens_per_rank: Array  # of the group's batch
    tokens: Array  # [rows, slots]
    batch_picks: Array  # 0 unless all ranks held the whole batch
    time_us: Array

    def where(self, chosen: npt.NDArray[np.bool_]) -> "Loads":
        return Loads(*(column[chosen] for column in vars(self).values()))

    def factors(self, tile: int) -> Array:
        """[rows, TERMS]: what each term is multiplied by."""
        w, h = self.hidden * self.ffn / 1e6, self.hidden / 1e3
        active, total = (self.tokens > 0).sum(1), self.tokens.sum(1)
        later_tiles = np.ceil(self.tokens / tile).sum(1) - active
        one = np.ones_like(w)
        memory = [one, self.tokens_per_rank >= MORE_FROM, h, w * active, w * later_tiles]
        return np.stack([*memory, one, w * total, h * total, h * self.batch_picks], 1)


@dataclass(frozen=True)
class ShapeCost:
    terms: dict[str, float]  # one that is left out is 0
    tile: int

    def __getitem__(self, name: str) -> float:
        return self.terms.get(name, 0)

    def vector(self) -> Array:
        return np.array([self[name] for name in TERMS], float)

    def with_tiles_times(self, factor: float) -> "ShapeCost":
        return ShapeCost(self.terms | {"b2_w": factor * self["b2_w"]}, self.tile)

    def time_us(self, loads: Loads) -> Array:
        return np.asarray(_parts(loads.factors(self.tile), self.vector()).sum(1))

    def misses(self, loads: Loads) -> Array:
        """The logarithm of the modelled time over the measured."""
        return np.log(self.time_us(loads) / loads.time_us)


def _parts(factors: Array, terms: Array) -> Array:
    """[rows, TERMS]: each term's part of the time, which is 0 on the lower line."""
    parts = factors * terms
    memory_bound = parts @ MEMORY >= parts @ COMPUTE
    return np.where(np.where(memory_bound[:, None], COMPUTE, MEMORY), 0, parts)


def _descend(loads: Loads, start: ShapeCost) -> tuple[float, ShapeCost]:
    """Levenberg-Marquardt on the terms' logarithms, reweighted for the errors' sizes."""
    factors = loads.factors(start.tile) * start.vector() / loads.time_us[:, None]

    def loss(logs: Array) -> float:
        errors = _parts(factors, np.exp(logs)).sum(1) - 1
        return float(np.hypot(errors, SMOOTHING).sum() + PRIOR * logs @ logs / 2)

    logs, damping = np.zeros(len(TERMS)), 1.0
    least = loss(logs)
    for _ in range(60):
        parts = _parts(factors, np.exp(logs))
        errors = parts.sum(1) - 1
        weighted = parts.T / np.hypot(errors, SMOOTHING)
        curvature = weighted @ parts + (PRIOR + damping) * np.eye(len(TERMS))
        trial = logs - np.linalg.solve(curvature, weighted @ errors + PRIOR * logs).clip(-1, 1)
        if (now := loss(trial)) < least:
            logs, least, damping = trial, now, damping / 3
        else:
            damping *= 4
    terms = dict(zip(TERMS, start.vector() * np.exp(logs), strict=True))
    return least, ShapeCost(terms, start.tile)


def _steepest(loads: Loads, name: str) -> float:
    """The most that a term can be, alone, and stay below every timing."""
    return float(1 / (loads.factors(1)[:, TERMS.index(name)] / loads.time_us).max())


def _best(loads: Loads, terms: dict[str, float], tile: int) -> ShapeCost:
    """The loss has local minima, so b2 starts both low and high."""
    starts = [
        ShapeCost(terms | {"b2_w": share * tile * terms["beta_w"]}, tile) for share in (0.4, 0.9)
    ]
    return min((_descend(loads, start) for start in starts), key=lambda each: each[0])[1]


def fit_whole_layer(loads: Loads) -> ShapeCost:
    fixed = 0.6 * loads.time_us.min()
    shares = {"b_w": 0.9, "beta_w": 0.6, "beta_h": 0.15, "delta_h": 0.4}
    slopes = {name: share * _steepest(loads, name) for name, share in shares.items()}
    fixed_times = {"a": 0.7 * fixed, "a_more": 0.3 * fixed, "a_h": 0.1 * fixed, "c": fixed}
    return _best(loads, fixed_times | slopes, OTHER_TILE)


def fit_masked(loads: Loads) -> ShapeCost:
    """Even loads of powers of two do not show the tile, so it is the kernel's."""
    fixed = 0.6 * loads.time_us.min()
    slopes = {name: 0.85 * _steepest(loads, name) for name in ("b_w", "beta_w")}
    return _best(loads, {"a": fixed, "c": fixed} | slopes, DEEPGEMM_TILE)


def fit_contiguous(loads: Loads, masked: ShapeCost) -> ShapeCost:
    """This layout pads each expert to whole tiles, so the tiles explain all of its time."""
    tile_w = 0.9 * DEEPGEMM_TILE * _steepest(loads, "beta_w")
    start = {"a": 0.3 * loads.time_us.min(), "b_w": masked["b_w"], "b2_w": tile_w}
    cost = _descend(loads, ShapeCost(start, DEEPGEMM_TILE))[1]
    below = {"c": cost["a"], "beta_w": min(cost["b_w"], cost["b2_w"]) / cost.tile}
    return ShapeCost(cost.terms | below, cost.tile)
