"""DeepGEMM's grouped GEMMs, in both layouts."""

from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from ..pipeline import Batch
from ..shape import LAYOUTS, Layout, Shape
from .builtin import BuiltinPipeline, KernelBatch
from .fp8 import GROUP, quantize
from .library import import_library
from .rows import round_up, slot_of_rows, token_rows
from .weights import Projection, Weights

PADDING = -1  # the slot of a row that holds no token


class DeepGemmPipeline(BuiltinPipeline):
    def __init__(self, shape: Shape, device: torch.device) -> None:
        only_in_vllm = not find_spec("deep_gemm") and find_spec("vllm")
        self._library = import_library(
            "vllm.third_party.deep_gemm" if only_in_vllm else "deep_gemm"
        )
        self._activation = import_library(f"{__package__}.activation")  # It needs Triton.
        super().__init__(
            "deepgemm",
            self._library,
            LAYOUTS,
            shape,
            device,
            weight_block=(GROUP, GROUP),
            width_multiple=GROUP,
        )

    def _convert_weights(self, weights: Weights) -> Weights:
        def convert(projection: Projection) -> Projection:
            if projection.scales is None:
                return projection
            slots, outputs, inputs = projection.values.shape
            scales = self._library.transform_sf_into_required_layout(
                projection.scales, outputs, inputs, (1, GROUP, GROUP), slots, False
            )
            return Projection(projection.values, scales)

        return Weights(convert(weights.gate_up), convert(weights.down))

    def _load(self, batch: Batch) -> KernelBatch:
        return (
            self._load_masked(batch) if batch.layout == "masked" else self._load_contiguous(batch)
        )

    def _gemm(self, layout: Layout) -> Callable[..., None]:
        """Some releases have the masked fp8 GEMM only under its second name."""
        dtype = self.shape.dtype
        name = f"m_grouped_{dtype}_gemm_nt_{layout}"
        if layout == "masked" and not hasattr(self._library, name):
            name = f"{dtype}_m_grouped_gemm_nt_masked"
        gemm: Callable[..., None] = getattr(self._library, name)
        return gemm

    def _load_masked(self, batch: Batch) -> KernelBatch:
        sizes = [round_up(max(batch.tokens), GROUP)] * len(batch.tokens)
        counts = torch.tensor(batch.tokens, dtype=torch.int32, device=self.device)
        gemm = self._gemm("masked")

        def project(rows: Tensor, scales: Tensor | None, by: Projection) -> Tensor:
            outputs = _outputs_for(rows, by)
            gemm(*_operands(rows, scales, by), outputs, counts, batch.expected_tokens)
            return outputs

        return self._chain(project, counts, token_rows(batch.tokens, sizes, self.device), sizes[0])

    def _load_contiguous(self, batch: Batch) -> KernelBatch:
        alignment = self._library.get_mk_alignment_for_contiguous_layout()
        sizes = [round_up(count, alignment) for count in batch.tokens]
        live = token_rows(batch.tokens, sizes, self.device)
        slots = torch.full((sum(sizes),), PADDING, dtype=torch.int32, device=self.device)
        slots[live] = slot_of_rows(batch.tokens, self.device)
        gemm = self._gemm("contiguous")

        def project(rows: Tensor, scales: Tensor | None, by: Projection) -> Tensor:
            outputs = _outputs_for(rows, by)
            gemm(*_operands(rows[0], None if scales is None else scales[0], by), outputs[0], slots)
            return outputs

        # To the activation this is one full buffer.
        counts = torch.tensor([len(slots)], dtype=torch.int32, device=self.device)
        return self._chain(project, counts, live, len(slots))

    def _chain(
        self,
        project: Callable[[Tensor, Tensor | None, Projection], Tensor],
        counts: Tensor,
        live: Tensor,
        capacity: int,
    ) -> KernelBatch:
        """Both projections and the activation, on [len(counts), capacity, width] buffers."""
        is_fp8 = self.shape.dtype == "fp8"
        inputs = self._random_inputs(len(counts) * capacity)
        rows, scales = inputs, None
        if is_fp8:
            # Tokens arrive in fp8, and their scales with the rows innermost.
            rows, scales = quantize(inputs, (1, GROUP))
            scales = scales.view(len(counts), capacity, -1).mT.contiguous().mT
        rows = rows.view(len(counts), capacity, -1)

        def forward(weights: Weights) -> Tensor:
            gate_up = project(rows, scales, weights.gate_up)
            inner, inner_scales = self._activation.activate(gate_up, counts, is_fp8)
            return project(inner, inner_scales, weights.down).flatten(0, 1)

        return KernelBatch(inputs, live, forward)


def _operands(rows: Tensor, scales: Tensor | None, by: Projection) -> tuple[object, object]:
    return (rows, by.values) if scales is None else ((rows, scales), (by.values, by.scales))


def _outputs_for(rows: Tensor, by: Projection) -> Tensor:
    return rows.new_empty((*rows.shape[:2], by.values.shape[1]), dtype=torch.bfloat16)
