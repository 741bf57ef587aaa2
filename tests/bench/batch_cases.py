"""Seeded synthetic one-batch problems, in the format of `tempoctl solve`."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from gpu.solver import eplb_placement

Problem = dict[str, Any]
Cost = dict[str, float]

LARGE_EXPERTS: Cost = {"a": 12, "b": 14.78, "c": 12, "beta": 0.0945}
COSTS: dict[str, Cost] = {
    "two-piece": LARGE_EXPERTS,
    "tiled": {**LARGE_EXPERTS, "b2": 4.9, "tile": 128},
    "traffic": {"a": 16.4, "b": 2.99, "c": 15, "beta": 0.0179, "c2": 25, "gamma": 0.1},
}
TOKENS_PER_RANK = (2, 8, 32, 64, 128, 256, 1024, 4096)
SAME_TOKENS = {"decode": (4, 16, 64, 256), "prefill": (1024, 8192)}


@dataclass(frozen=True)
class Shape:
    ranks: int
    slots: int
    experts: int
    top_k: int

    def times(self, factor: int) -> "Shape":
        return Shape(self.ranks * factor, self.slots * factor, self.experts * factor, self.top_k)


def make_problems(shape: Shape, layers: int, seed: int) -> list[Problem]:
    """For each layer, every cost at every batch size. Traffic has drifted since the placement."""
    rng = np.random.default_rng([seed, shape.ranks, shape.slots])
    problems = []
    for layer in range(layers):
        for cost_name, cost in COSTS.items():
            weights = rng.lognormal(0, 0.7, shape.experts)
            phy2log = eplb_placement(weights, shape.ranks, shape.slots).phy2log.tolist()
            for size in TOKENS_PER_RANK:
                drifted = weights * rng.lognormal(0, 0.15, shape.experts)
                counts = rng.multinomial(size * shape.ranks * shape.top_k, drifted / drifted.sum())
                problems.append(
                    {
                        "name": f"{shape.ranks}x{shape.slots}/{cost_name}/{size}/{layer}",
                        "ranks": shape.ranks,
                        "phy2log": phy2log,
                        "cost": cost,
                        "counts": counts.tolist(),
                    }
                )
    return problems


def make_same_token_problems(
    shape: Shape, sizes: tuple[int, ...], layers: int, seed: int
) -> list[Problem]:
    """Ranks that all hold the batch have no traffic line. Odd layers have a slow rank."""
    rng = np.random.default_rng([seed, shape.ranks, shape.slots])
    problems = []
    for layer, cost_name in product(range(layers), ("two-piece", "tiled")):
        weights = rng.lognormal(0, 0.7, shape.experts)
        phy2log = eplb_placement(weights, shape.ranks, shape.slots).phy2log.tolist()
        for size in sizes:
            drifted = weights * rng.lognormal(0, 0.15, shape.experts)
            # With Gumbel noise, the largest scores are a draw without replacement.
            scores = np.log(drifted) + rng.gumbel(size=(size, shape.experts))
            picks = np.argpartition(scores, -shape.top_k)[:, -shape.top_k :]
            problems.append(
                {
                    "name": f"{shape.ranks}x{shape.slots}/{cost_name}/{size} same/{layer}",
                    "ranks": shape.ranks,
                    "phy2log": phy2log,
                    "cost": COSTS[cost_name],
                    "counts": np.bincount(picks.ravel(), minlength=shape.experts).tolist(),
                    "speeds": [0.85 if layer % 2 else 1.0] + [1.0] * (shape.ranks - 1),
                }
            )
    return problems
