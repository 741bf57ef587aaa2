"""One rank's expert work as a black box: both projections and the activation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType

import torch

from .errors import CalibrationError
from .shape import Layout, Shape

Run = Callable[[], object]

# An empty slot, a single token, and counts on both sides of a tile's edge.
CHECK_TOKENS = (5, 0, 130, 1, 64)


@dataclass(frozen=True)
class Batch:
    layout: Layout
    tokens: tuple[int, ...]  # for each of the rank's slots; not all zero
    mean_tokens: float  # of a slot, over all ranks

    @property
    def expected_tokens(self) -> int:
        """The hint that engines give their kernels."""
        return max(1, math.ceil(self.mean_tokens))

    @property
    def mean_rank_tokens(self) -> float:
        return self.mean_tokens * len(self.tokens)


class Pipeline(ABC):
    def __init__(
        self,
        name: str,
        library: ModuleType,
        layouts: Sequence[Layout],
        shape: Shape,
        device: torch.device,
    ) -> None:
        self.name = name
        self.software = ", ".join(
            f"{module.__name__} {module.__version__}"
            for module in dict.fromkeys([library, torch])
            if hasattr(module, "__version__")
        )
        self.layouts = tuple(layouts)
        self.shape = shape
        self.device = device

    def prepare(
        self,
        layout: Layout,
        tokens: Sequence[int],
        *,
        expected_tokens: float | None = None,
        copies: int = 1,
    ) -> Run:
        """Draws random inputs, and returns a call that runs them and is safe to capture.

        An engine cannot see the counts from the host, so it tunes its kernels for the mean tokens
        of a slot over all ranks: give that as `expected_tokens`. It defaults to this rank's mean.
        The call runs `copies` times over, each time on other weights.
        """
        self.require(layout)
        counts = tuple(int(count) for count in tokens)
        if not counts or min(counts) < 0:
            raise CalibrationError(f"give a count of 0 or more for each slot, not {list(counts)}")
        if not any(counts):
            return lambda: None
        if expected_tokens is None:
            expected_tokens = sum(counts) / len(counts)
        runs = self._prepare(Batch(layout, counts, expected_tokens), copies)

        def run_in_turn() -> None:
            for run in runs:
                run()

        return run_in_turn

    def require(self, layout: Layout) -> None:
        if layout not in self.layouts:
            raise CalibrationError(
                f"the kernel {self.name} has no {layout} layout; use {' or '.join(self.layouts)}, "
                "or another --kernel"
            )

    @abstractmethod
    def check(self, layout: Layout) -> None:
        """Runs a small uneven batch, and raises if the result is known to be wrong."""

    @abstractmethod
    def _prepare(self, batch: Batch, copies: int) -> list[Run]:
        """One call for each copy; no two may read the same weights."""
