"""The device that is timed."""

import torch

from .errors import CalibrationError


def open_device(name: str) -> torch.device:
    """`cuda` is the current GPU; `cpu` is for trying the tools."""
    if name not in ("cuda", "cpu"):
        raise CalibrationError(
            f"unknown device {name!r}; use cuda or cpu, and pick a GPU with CUDA_VISIBLE_DEVICES"
        )
    if name == "cuda" and not torch.cuda.is_available():
        raise CalibrationError(
            f"torch {torch.__version__} sees no GPU; run this on a serving machine, or get an "
            "estimate with `tempoctl profile`"
        )
    return torch.device(name)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def cache_bytes(device: torch.device) -> int:
    """The cache to keep weights out of. A CPU's times are only a trial, so it counts as 0."""
    if device.type != "cuda":
        return 0
    return int(torch.cuda.get_device_properties(device).L2_cache_size)
