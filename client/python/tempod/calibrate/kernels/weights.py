"""Random expert weights, in the layout that the engines keep them in."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..shape import Shape
from .fp8 import FP8, Block, dequantize, quantize


@dataclass(frozen=True)
class Projection:
    values: Tensor  # [experts, outputs, inputs]
    scales: Tensor | None  # [experts, output blocks, input blocks], for fp8

    def window(self, start: int, count: int) -> "Projection":
        part = slice(start, start + count)
        return Projection(self.values[part], None if self.scales is None else self.scales[part])

    def as_float(self, expert: int) -> Tensor:
        if self.scales is None:
            return self.values[expert].float()
        return dequantize(self.values[expert], self.scales[expert])


@dataclass(frozen=True)
class Weights:
    gate_up: Projection  # hidden to 2 * ffn, the gate first
    down: Projection  # ffn to hidden

    def __len__(self) -> int:
        return len(self.down.values)

    def window(self, start: int, count: int) -> "Weights":
        """A view of `count` experts."""
        return Weights(self.gate_up.window(start, count), self.down.window(start, count))


def random_weights(experts: int, shape: Shape, block: Block, random: torch.Generator) -> Weights:
    def projection(outputs: int, inputs: int) -> Projection:
        is_fp8 = shape.dtype == "fp8"
        values = torch.empty(
            (experts, outputs, inputs),
            dtype=FP8 if is_fp8 else torch.bfloat16,
            device=random.device,
        )
        drawn = torch.empty((outputs, inputs), dtype=torch.bfloat16, device=random.device)
        scales = []
        # An expert at a time, so that drawing takes little more memory than the result.
        for expert in range(experts):
            drawn.normal_(std=inputs**-0.5, generator=random)
            if is_fp8:
                values[expert], scale = quantize(drawn, block)
                scales.append(scale)
            else:
                values[expert] = drawn
        return Projection(values, torch.stack(scales) if is_fp8 else None)

    return Weights(projection(2 * shape.ffn, shape.hidden), projection(shape.hidden, shape.ffn))
