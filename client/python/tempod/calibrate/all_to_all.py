"""Times dispatch and combine as two even all-to-alls. Every rank calls this alike."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist

from .device import open_device
from .errors import CalibrationError
from .kernels.fp8 import GROUP
from .timer import lower_of_two, median_us

TIMEOUT = timedelta(minutes=2)


def token_bytes(hidden: int, dtype: str) -> tuple[int, int]:
    """Out and back. An fp8 token travels with a float32 scale for each group; results are bf16."""
    return hidden + 4 * -(-hidden // GROUP) if dtype == "fp8" else 2 * hidden, 2 * hidden


def time_traffic(hidden: int, dtype: str, device_name: str, max_tokens: int) -> dict[int, float]:
    """The slowest rank's microseconds, by the tokens that a rank receives."""
    device = open_device(device_name)
    if device.type == "cuda":
        device = _own_gpu()
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=TIMEOUT)
    ranks = dist.get_world_size()

    def slowest_us(tokens: int) -> float:
        own = _round_trip_us(tokens, token_bytes(hidden, dtype), device)
        slowest = torch.tensor([own], device=device)
        dist.all_reduce(slowest, dist.ReduceOp.MAX)
        return float(slowest)

    doublings = range((max_tokens // ranks).bit_length())
    times = lower_of_two(slowest_us, [ranks << doubling for doubling in doublings])
    dist.destroy_process_group()
    return times


def _own_gpu() -> torch.device:
    index, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
    if index >= gpus:
        raise CalibrationError(f"each process needs its own GPU; use --nproc-per-node {gpus}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _round_trip_us(tokens: int, widths: tuple[int, int], device: torch.device) -> float:
    sent = [
        torch.randint(256, (tokens, width), dtype=torch.uint8, device=device) for width in widths
    ]
    received = [torch.empty_like(buffer) for buffer in sent]

    def dispatch_and_combine() -> None:
        for target, source in zip(received, sent, strict=True):
            dist.all_to_all_single(target, source)

    return median_us(dispatch_and_combine, device)
