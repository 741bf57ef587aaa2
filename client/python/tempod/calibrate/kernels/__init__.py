"""The kernels that can be timed."""

from collections.abc import Callable
from importlib.util import find_spec

import torch

from ..device import open_device
from ..errors import CalibrationError, reporting_kernel_errors
from ..pipeline import Pipeline
from ..shape import Shape
from .deepgemm import DeepGemmPipeline
from .fused_moe import SglangPipeline, VllmPipeline
from .torch_grouped import TorchPipeline
from .user import UserPipeline

# Each kernel's package and pipeline, in the order that `auto` looks for them.
KERNELS: dict[str, tuple[str, Callable[[Shape, torch.device], Pipeline]]] = {
    "deepgemm": ("deep_gemm", DeepGemmPipeline),
    "vllm": ("vllm", VllmPipeline),
    "sglang": ("sglang", SglangPipeline),
    "torch": ("torch", TorchPipeline),
}
# A real expert would take a CPU hours.
MAX_CPU_WEIGHTS = 1 << 20


def open_pipeline(kernel: str, shape: Shape, device: str = "cuda") -> Pipeline:
    """A pipeline that has passed its check in every layout.

    `kernel` is a name in KERNELS, `auto` for the first of them that is installed, or
    `module:function`.
    """
    if kernel != "auto" and kernel not in KERNELS and ":" not in kernel:
        raise CalibrationError(
            f"unknown kernel {kernel!r}; use auto, {', '.join(KERNELS)} or module:function"
        )
    opened = open_device(device)
    if kernel == "auto":
        kernel = "torch" if device == "cpu" else first_installed()
    if device == "cpu" and kernel in KERNELS:
        _require_cpu_trial(kernel, shape)
    with reporting_kernel_errors(kernel, "at start-up"):
        pipeline = (
            KERNELS[kernel][1](shape, opened)
            if kernel in KERNELS
            else UserPipeline(kernel, shape, opened)
        )
        for layout in pipeline.layouts:
            pipeline.check(layout)
    return pipeline


def first_installed() -> str:
    return next(name for name, (package, _) in KERNELS.items() if find_spec(package))


def _require_cpu_trial(kernel: str, shape: Shape) -> None:
    if kernel != "torch":
        raise CalibrationError(f"the kernel {kernel} needs a GPU; on a CPU use --kernel torch")
    if shape.dtype != "bf16":
        raise CalibrationError(f"on a CPU torch is not timed in {shape.dtype}; use --dtype bf16")
    if shape.hidden * shape.ffn > MAX_CPU_WEIGHTS:
        raise CalibrationError("on a CPU use a toy shape, such as --hidden 128 --ffn 64")
