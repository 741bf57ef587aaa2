"""What the built-in kernels share: weights that take turns, and a check against a reference."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ..errors import CalibrationError
from ..pipeline import CHECK_TOKENS, Batch, Pipeline, Run
from ..shape import Layout, Shape
from .fp8 import Block
from .weights import Weights, random_weights

# The largest |output - reference| / |reference|. Rounding activations to fp8 costs about 0.05.
TOLERANCE = {"bf16": 0.02, "fp8": 0.1}


@dataclass(frozen=True)
class KernelBatch:
    """A batch, laid out as a kernel wants it."""

    inputs: Tensor  # [rows, hidden] in bf16, padding included
    token_rows: Tensor  # the rows that are not padding, in the order of the slots
    forward: Callable[[Any], Tensor]  # from _convert_weights' result to [rows, hidden]


class BuiltinPipeline(Pipeline):
    def __init__(
        self,
        name: str,
        library: ModuleType,
        layouts: Sequence[Layout],
        shape: Shape,
        device: torch.device,
        *,
        weight_block: Block,
        width_multiple: int,
    ) -> None:
        super().__init__(name, library, layouts, shape, device)
        if shape.dtype not in TOLERANCE:
            raise CalibrationError(
                f"the kernel {name} is not timed in {shape.dtype}; use --dtype fp8 or bf16, or "
                "name your own with --kernel module:function"
            )
        if shape.hidden % width_multiple or shape.ffn % width_multiple:
            raise CalibrationError(
                f"the kernel {name} in {shape.dtype} needs widths that are multiples of "
                f"{width_multiple}, not {shape.hidden} and {shape.ffn}; use another --kernel"
            )
        self._weight_block = weight_block
        self._random = torch.Generator(device).manual_seed(0)
        self._pool: Weights | None = None

    def check(self, layout: Layout) -> None:
        self.require(layout)
        loaded = self._load(Batch(layout, CHECK_TOKENS, fmean(CHECK_TOKENS)))
        # A window that starts inside the pool, as most of the timed ones do.
        weights = self._weights(1 + len(CHECK_TOKENS)).window(1, len(CHECK_TOKENS))
        wanted = reference(loaded.inputs[loaded.token_rows], CHECK_TOKENS, weights)
        got = loaded.forward(self._convert_weights(weights))[loaded.token_rows].float()
        error = float((got - wanted).norm() / wanted.norm())
        if not error <= TOLERANCE[self.shape.dtype]:
            raise CalibrationError(
                f"the kernel {self.name} ({layout}) is {error:.0%} off a plain reference, so its "
                "times would mislead; use another --kernel"
            )

    @abstractmethod
    def _load(self, batch: Batch) -> KernelBatch: ...

    def _convert_weights(self, weights: Weights) -> Any:
        """What an engine does to the weights once, as it loads them."""
        return weights

    def _prepare(self, batch: Batch, copies: int) -> list[Run]:
        # Windows into one pool may overlap wherever one of them is idle.
        active = [slot for slot, count in enumerate(batch.tokens) if count]
        step, slots = active[-1] - active[0] + 1, len(batch.tokens)
        pool = self._weights(slots + step * (copies - 1))
        forward = self._load(batch).forward
        windows = (pool.window(step * copy, slots) for copy in range(copies))
        return [partial(forward, self._convert_weights(window)) for window in windows]

    def _weights(self, experts: int) -> Weights:
        if self._pool is None or len(self._pool) < experts:
            self._pool = None  # Frees the old pool first.
            self._pool = random_weights(experts, self.shape, self._weight_block, self._random)
        return self._pool

    def _random_inputs(self, rows: int) -> Tensor:
        return torch.randn(
            (rows, self.shape.hidden),
            dtype=torch.bfloat16,
            device=self.device,
            generator=self._random,
        )


def reference(inputs: Tensor, tokens: Sequence[int], weights: Weights) -> Tensor:
    """The experts in float32, one at a time."""
    outputs = []
    for slot, rows in enumerate(torch.split(inputs.float(), list(tokens))):
        gate, up = (rows @ weights.gate_up.as_float(slot).T).chunk(2, dim=1)
        outputs.append((gate * gate.sigmoid() * up) @ weights.down.as_float(slot).T)
    return torch.cat(outputs)
