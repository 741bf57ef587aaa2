"""torch's grouped GEMM, with the activation in plain torch. It has no masked layout."""

from dataclasses import replace
from itertools import accumulate

import torch
from torch import Tensor

from ..pipeline import Batch, Run
from ..shape import Shape
from .builtin import BuiltinPipeline, KernelBatch
from .fp8 import FP8, FP8_MAX, quantize
from .rows import round_up, token_rows
from .weights import Projection, Weights

PER_ROW = (1, None)
# Keeps each slot's fp8 rows and scales aligned. It divides every tile timed, so it adds none.
FP8_ROW_MULTIPLE = 16
# Past this many rows a slot, in the mean, torch's tile on Hopper goes from 64 rows to 256 in fp8,
# and to 128 in bf16.
SMALL_TILE_UP_TO = 128


class TorchPipeline(BuiltinPipeline):
    def __init__(self, shape: Shape, device: torch.device) -> None:
        super().__init__(
            "torch", torch, ["contiguous"], shape, device, weight_block=PER_ROW, width_multiple=16
        )

    def _prepare(self, batch: Batch, copies: int) -> list[Run]:
        """torch picks its tile by one rank's load, where engines go by the whole batch.

        A rank just past the limit would take nearly twice as long. Idle slots keep it below.
        """
        if batch.expected_tokens <= SMALL_TILE_UP_TO:
            slots = -(-sum(self._rows_by_slot(batch)) // SMALL_TILE_UP_TO)
            batch = replace(batch, tokens=batch.tokens + (0,) * (slots - len(batch.tokens)))
        return super()._prepare(batch, copies)

    def _rows_by_slot(self, batch: Batch) -> list[int]:
        multiple = FP8_ROW_MULTIPLE if self.shape.dtype == "fp8" else 1
        return [round_up(count, multiple) for count in batch.tokens]

    def _load(self, batch: Batch) -> KernelBatch:
        is_fp8 = self.shape.dtype == "fp8"
        sizes = self._rows_by_slot(batch)
        ends = torch.tensor(list(accumulate(sizes)), dtype=torch.int32, device=self.device)
        inputs = self._random_inputs(sum(sizes))
        # Tokens arrive in fp8, so rounding them is not part of the pipeline.
        rows, scales = quantize(inputs, PER_ROW) if is_fp8 else (inputs, None)

        def forward(weights: Weights) -> Tensor:
            gate, up = _project(rows, scales, weights.gate_up, ends).chunk(2, dim=1)
            inner = torch.nn.functional.silu(gate).mul_(up)
            inner, inner_scales = _to_fp8(inner) if is_fp8 else (inner, None)
            return _project(inner, inner_scales, weights.down, ends)

        return KernelBatch(inputs, token_rows(batch.tokens, sizes, self.device), forward)


def _project(rows: Tensor, scales: Tensor | None, by: Projection, ends: Tensor) -> Tensor:
    if scales is None or by.scales is None:
        return torch._grouped_mm(rows, by.values.mT, ends)
    return torch._scaled_grouped_mm(
        rows,
        by.values.mT,
        scales.flatten(),
        by.scales.flatten(1),
        ends,
        out_dtype=torch.bfloat16,
        use_fast_accum=True,
    )


def _to_fp8(rows: Tensor) -> tuple[Tensor, Tensor]:
    """In fewer launches than `quantize`, since this is timed. Overwrites `rows`."""
    largest = torch.linalg.vector_norm(rows, torch.inf, dim=1, keepdim=True, dtype=torch.float32)
    scales = largest.div_(FP8_MAX)
    return rows.div_(scales).to(FP8), scales
