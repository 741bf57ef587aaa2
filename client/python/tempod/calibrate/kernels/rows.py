"""Where each token lies in a kernel's buffer."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def slot_of_rows(sizes: Sequence[int], device: torch.device) -> Tensor:
    """Each row's slot, in a buffer that gives slot s the next sizes[s] rows."""
    return torch.repeat_interleave(torch.tensor(sizes)).to(device, torch.int32)


def token_rows(tokens: Sequence[int], sizes: Sequence[int], device: torch.device) -> Tensor:
    """The rows of that buffer that hold tokens: the first tokens[s] of each slot's."""
    starts = accumulate(sizes[:-1], initial=0)
    ranges = [torch.arange(at, at + count) for at, count in zip(starts, tokens, strict=True)]
    return torch.cat(ranges).to(device)
