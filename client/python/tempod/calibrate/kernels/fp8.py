"""Scaled fp8 (e4m3) matrices."""

import torch
from torch import Tensor

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0
MANTISSA = 0x7FFFFF  # of a float32
GROUP = 128  # the side of the blocks that DeepGEMM and the engines scale
# The rows and columns that share a scale. None is all of a row's columns.
Block = tuple[int, int | None]


def quantize(matrix: Tensor, block: Block) -> tuple[Tensor, Tensor]:
    """[rows, columns] to fp8 values and [row blocks, column blocks] float32 scales.

    The scales are rounded up to powers of two, which is all that Blackwell's kernels can hold.
    """
    rows, columns = matrix.shape
    height, width = block[0], block[1] or columns
    blocks = matrix.view(rows // height, height, columns // width, width)
    largest = blocks.abs().amax(dim=(1, 3), keepdim=True).float().clamp(min=1e-10)
    bits = (largest / FP8_MAX).view(torch.int32)
    scales = ((bits + MANTISSA) & ~MANTISSA).view(torch.float32)
    values = (blocks / scales.to(matrix.dtype)).to(FP8)
    return values.view(rows, columns), scales.view(rows // height, columns // width)


def dequantize(values: Tensor, scales: Tensor) -> Tensor:
    """The float32 matrix that `quantize`'s result stands for."""
    row_blocks, column_blocks = scales.shape
    blocks = values.float().view(row_blocks, -1, column_blocks, values.shape[1] // column_blocks)
    return (blocks * scales[:, None, :, None]).view(values.shape)
