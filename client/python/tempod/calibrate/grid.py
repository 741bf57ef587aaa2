"""The points to time, in an order that can be cut short anywhere."""

import random
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from .shape import Layout

EXPERTS = (1, 2, 4, 8, 16, 24, 32, 40)
# A tile shows as a step between a count and the next, which a ladder of powers of two never sees.
TILES = (128, 64, 32, 16, 256)
TOKENS = sorted(
    {1, 4, 8, 48, 96, 192, 384, 512, 513, 768, 1024, 2048, 4096}
    | {tile + over for tile in TILES for over in (0, 1)}
)


class Point(NamedTuple):
    layout: Layout
    active_experts: int
    tokens: int  # of the rank

    def tokens_by_slot(self, slots: int = 0) -> list[int]:
        """Idle slots fill it up to `slots`. They take time, and kernels are tuned by the total."""
        active = [self.tokens // self.active_experts] * self.active_experts
        return active + [0] * (slots - self.active_experts)


def grid(layouts: Sequence[Layout], max_experts: int, max_tokens: int) -> list[Point]:
    """`max_tokens` is an expert's. The layouts take turns, so that each gets half of any prefix."""
    experts = _ladder(EXPERTS, max_experts)
    tokens = _ladder(TOKENS, max_tokens)
    few, some, many = experts[0], experts[len(experts) // 2], experts[-1]
    # The ends of the memory-bound and the compute-bound line, then a step at each likely tile.
    first = list(product((many, few, some), (tokens[0], tokens[-1])))
    first += [(some, tile + over) for tile in TILES if tile < max_tokens for over in (0, 1)]
    rest = list(product(experts, tokens))
    random.Random(0).shuffle(rest)
    return [
        Point(layout, active, active * each)
        for active, each in dict.fromkeys(first + rest)
        for layout in layouts
    ]


def _ladder(steps: Sequence[int], top: int) -> list[int]:
    return [*(step for step in steps if step < top), top]
