"""silu(gate) * up in one launch that skips masked rows, as engines run it between DeepGEMM's calls.

In plain torch it would pass over every slot's whole buffer, and cost more than the GEMMs.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .fp8 import FP8, FP8_MAX, GROUP, MANTISSA

ROWS_AT_ONCE = 16
PROGRAMS = 2048  # enough to fill a GPU, few enough that idle ones cost nothing


def activate(gate_up: Tensor, counts: Tensor, to_fp8: bool) -> tuple[Tensor, Tensor | None]:
    """[slots, capacity, 2 * ffn] to [slots, capacity, ffn], for each slot's first `counts` rows.

    With `to_fp8` the scales come too, [slots, capacity, ffn / GROUP] with the rows innermost.
    """
    slots, capacity, ffn = gate_up.shape[0], gate_up.shape[1], gate_up.shape[2] // 2
    groups = ffn // GROUP
    inner = gate_up.new_empty((slots, capacity, ffn), dtype=FP8 if to_fp8 else gate_up.dtype)
    scales = gate_up.new_empty((slots, groups, capacity), dtype=torch.float32)
    stripes = min(triton.cdiv(capacity, ROWS_AT_ONCE), triton.cdiv(PROGRAMS, slots * groups))
    _activate[(groups, stripes, slots)](
        gate_up,
        inner,
        scales,
        counts,
        capacity,
        ffn,
        GROUP,
        ROWS_AT_ONCE,
        to_fp8,
        FP8_MAX,
        MANTISSA,
    )
    return inner, scales.mT if to_fp8 else None


@triton.jit  # type: ignore[untyped-decorator]
def _activate(
    gate_up: tl.tensor,
    inner: tl.tensor,
    scales: tl.tensor,
    counts: tl.tensor,
    capacity: tl.tensor,
    ffn: tl.constexpr,
    group_size: tl.constexpr,
    rows_at_once: tl.constexpr,
    to_fp8: tl.constexpr,
    fp8_max: tl.constexpr,
    mantissa: tl.constexpr,
) -> None:
    group = tl.program_id(0)
    slot = tl.program_id(2).to(tl.int64)
    count = tl.load(counts + slot)
    columns = (group * group_size + tl.arange(0, group_size))[None, :]
    first = tl.program_id(1) * rows_at_once
    while first < count:
        rows = first + tl.arange(0, rows_at_once)
        live = rows < count
        buffer_rows = (slot * capacity + rows)[:, None]
        gates = gate_up + buffer_rows * (2 * ffn) + columns
        gate = tl.load(gates, mask=live[:, None], other=0.0).to(tl.float32)
        up = tl.load(gates + ffn, mask=live[:, None], other=0.0).to(tl.float32)
        values = gate * tl.sigmoid(gate) * up
        if to_fp8:
            least = tl.maximum(tl.max(tl.abs(values), axis=1), 1e-10) / fp8_max
            bits = least.to(tl.int32, bitcast=True) + mantissa
            scale = (bits - (bits & mantissa)).to(tl.float32, bitcast=True)
            tl.store(scales + (slot * (ffn // group_size) + group) * capacity + rows, scale, live)
            values = values / scale[:, None]
        tl.store(
            inner + buffer_rows * ffn + columns, values.to(inner.dtype.element_ty), live[:, None]
        )
        first += tl.num_programs(1) * rows_at_once
