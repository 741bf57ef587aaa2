"""Tensors as a tempod_batch. The library sees only addresses, so all else is checked here."""

import ctypes

import torch
from torch import Tensor

from tempod import _abi
from tempod.errors import BadArgumentError

_ID_BYTES = {torch.int32: 4, torch.int64: 8}
_WEIGHT_BYTES = {torch.float16: 2, torch.bfloat16: 2, torch.float32: 4}
_MASK_PADDING = 1
_INT32 = (torch.int32,)
_BYTE = (torch.bool, torch.uint8)


def _address(
    name: str, tensor: Tensor | None, dtypes: tuple[torch.dtype, ...], size: int, ids: Tensor
) -> int | None:
    if tensor is None:
        return None
    fits = tensor.dtype in dtypes and tensor.numel() == size and tensor.device == ids.device
    if not fits or not tensor.is_contiguous():
        raise BadArgumentError(
            f"{name} is {_described(tensor)}; it must be contiguous, with {size} of {dtypes[0]} "
            f"on {ids.device}"
        )
    return tensor.data_ptr()


def _described(tensor: Tensor) -> str:
    return f"{list(tensor.shape)} of {tensor.dtype} on {tensor.device}"


def weights_fit(weights: Tensor, ids: Tensor) -> bool:
    alike = weights.shape == ids.shape and weights.device == ids.device
    return alike and weights.dtype in _WEIGHT_BYTES


def _add_weights(batch: _abi.Batch, weights: Tensor, ids: Tensor) -> None:
    if not weights_fit(weights, ids):
        raise BadArgumentError(
            f"weights is {_described(weights)}; it must be {list(ids.shape)} of float32, bfloat16 "
            f"or float16 on {ids.device}"
        )
    if 0 in weights.stride():
        weights = batch.written_out = weights.contiguous()  # lives as long as the batch
    batch.weights = weights.data_ptr()
    batch.weights_token_stride, batch.weights_k_stride = weights.stride()
    batch.weight_bytes = _WEIGHT_BYTES[weights.dtype]


def batch_of(
    device: torch.device,
    slots: int,
    ids: Tensor,
    micro_batch: int,
    valid_tokens: Tensor | None,
    mask_padding: bool,
    weights: Tensor | None,
    slot_counts: Tensor | None = None,
    slot_counts_on: Tensor | None = None,
) -> tuple[_abi.Batch, Tensor]:
    """The batch, and the new tensor that will hold its result."""
    if ids.dim() != 2 or ids.dtype not in _ID_BYTES or ids.device != device:
        raise BadArgumentError(
            f"ids is {_described(ids)}; it must be [tokens, top_k] of int32 or int64 on {device}"
        )
    result = ids.new_empty(ids.shape)
    # To the library a stride of 0 means the default, so an expanded tensor is written out first.
    if 0 in ids.stride():
        ids = result.copy_(ids)
    batch = _abi.Batch(
        ctypes.sizeof(_abi.Batch),
        ids.data_ptr(),
        result.data_ptr(),
        _address("valid_tokens", valid_tokens, _INT32, 1, ids),
        *ids.stride(),
        *result.stride(),
        _ID_BYTES[ids.dtype],
        _abi.int32("tokens", ids.shape[0]),
        _abi.int32("top_k", ids.shape[1]),
        _abi.int32("micro_batch", micro_batch),
        _address("slot_counts", slot_counts, _INT32, slots, ids),
        _address("slot_counts_on", slot_counts_on, _BYTE, 1, ids),
        _MASK_PADDING if mask_padding else 0,
    )
    if weights is not None:
        _add_weights(batch, weights, ids)
    return batch, result
