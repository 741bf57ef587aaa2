"""Checks costs against our H200's timings of real dispatches, and prices the replicas' slots."""

import gzip
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from even import Kind, KindFit
from shape_cost import Array, Loads, ShapeCost

FACTORS = np.arange(0, 2.01, 0.05)


@dataclass(frozen=True)
class Played:
    """Some batches under some policies, on one number of slots."""

    loads: Loads
    shape: tuple[int, int, int]  # batches, policies, ranks
    synthetic: Loads  # more loads on the same slots, of no batch

    @property
    def slots(self) -> int:
        return int(self.loads.tokens.shape[1])

    def makespans(self, time_us: Array) -> Array:
        """[policies]: the mean of the slowest rank."""
        return np.asarray(time_us.reshape(self.shape).max(2).mean(0))


# The same batches with and without replicas, by kernel, GPU, data type and the rest of the set-up.
Pairs = dict[tuple[Any, ...], list[Played]]


@dataclass(frozen=True)
class Comparison:
    cost: ShapeCost
    plain: Played  # without replicas; its first policy is what gains are over
    replicated: Played

    @property
    def deployment(self) -> tuple[float, int]:
        return self.plain.loads.hidden[0], self.plain.slots

    def gain_errors(self, price: float) -> Array:
        """[policies]: the modelled gain less the measured, if replicas cost `price` times b."""
        plain, replicated = self.plain, self.replicated
        b = self.cost["b_w"] * plain.loads.hidden[0] * plain.loads.ffn[0] / 1e6
        fixed = {name: self.cost[name] + price * b for name in ("a", "c")}
        priced = ShapeCost(self.cost.terms | fixed, self.cost.tile)

        def ratio(with_us: Array, without_us: Array) -> Array:
            return np.asarray(replicated.makespans(with_us) / plain.makespans(without_us)[0])

        modelled = ratio(priced.time_us(replicated.loads), self.cost.time_us(plain.loads))
        return ratio(replicated.loads.time_us, plain.loads.time_us) - modelled

    def waves(self) -> Array:
        both = (self.plain.loads, self.replicated.loads)
        return np.concatenate([_waves(self.cost, loads) for loads in both])


def _waves(cost: ShapeCost, loads: Loads) -> Array:
    """Each load's miss, apart from what all of them share."""
    misses = cost.misses(loads)
    return np.asarray(misses - np.median(misses))


def _played(line: dict[str, Any]) -> Played:
    shape = (line["batches"], len(line["policies"]), line["ranks"])
    ones = np.ones(len(line["loads"]))
    loads = Loads(
        hidden=ones * line["hidden"],
        ffn=ones * line["ffn"],
        tokens_per_rank=ones * line["group_tokens"] / line["ranks"],
        tokens=np.array(line["loads"], float),
        batch_picks=ones * 0,  # the work on the whole batch was not timed
        time_us=np.min(line["passes_us"], 0),  # slow spells only add
    )
    of_batches = np.arange(len(ones)) < np.prod(shape)
    return Played(loads.where(of_batches), shape, loads.where(~of_batches))


def read_pairs(path: Path) -> Pairs:
    pairs = defaultdict(list)
    with gzip.open(path, "rt") as lines:
        for line in map(json.loads, lines):
            keys = ("kernel", "gpu", "dtype", "hidden", "ranks", "group_tokens")
            pairs[tuple(line[key] for key in keys)].append(_played(line))
    return pairs


def compare(pairs: Pairs, fits: dict[Kind, KindFit]) -> dict[str, list[Comparison]]:
    """By the kernel and its variant, as in "deepgemm-masked"."""
    comparisons = defaultdict(list)
    for (name, gpu, dtype, *_), pair in pairs.items():
        kernel, variant = name.split("-")
        costs = fits[Kind(gpu.removeprefix("NVIDIA "), kernel, dtype)].costs
        cost = costs.get(variant) or costs["whole-layer"]
        comparisons[name].append(Comparison(cost, *sorted(pair, key=lambda each: each.slots)))
    return comparisons


def fit_tile_factor(comparisons: list[Comparison]) -> float:
    """How much more a later tile costs than even loads showed, by the synthetic loads alone."""

    def loss(factor: float) -> float:
        return sum(
            abs(_waves(each.cost.with_tiles_times(factor), each.replicated.synthetic)).sum()
            for each in comparisons
        )

    return float(min(FACTORS, key=loss))


def gain_error(comparisons: list[Comparison], price: float) -> float:
    return float(np.mean([abs(each.gain_errors(price)).mean() for each in comparisons]))


def fit_price(comparisons: list[Comparison]) -> float:
    return float(min(FACTORS, key=lambda price: gain_error(comparisons, price)))


def left_out_gain_error(comparisons: list[Comparison]) -> float:
    """With each deployment under the price that the others give."""
    errors = []
    for deployment in {each.deployment for each in comparisons}:
        price = fit_price([each for each in comparisons if each.deployment != deployment])
        errors += [gain_error([own], price) for own in comparisons if own.deployment == deployment]
    return float(np.mean(errors))
