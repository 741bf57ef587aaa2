"""Opens a kernel by its name, or the one that the installed engine picks."""

from importlib.util import find_spec

import torch

from ..._kernel_family import FAMILIES
from ..deployment import Deployment
from ..device import open_device
from ..errors import CalibrationError, reporting_kernel_errors
from ..pipeline import Pipeline
from ..shape import Shape
from .deepgemm import DeepGemmPipeline
from .sglang_experts import SglangPipeline
from .torch_grouped import TorchPipeline
from .user import UserPipeline
from .vllm_experts import VllmPipeline

# In the order that they are looked for.
ENGINES = ("vllm", "sglang")
KERNELS = ("auto", *ENGINES, *FAMILIES, "torch")
# A real expert would take a CPU hours.
MAX_CPU_WEIGHTS = 1 << 20


def open_pipeline(
    kernel: str, shape: Shape, device: str = "cuda", deployment: Deployment | None = None
) -> Pipeline:
    """A pipeline that has passed its check in every layout. Its name is the kernel that it runs.

    `kernel` is a family of kernels, `torch` or `module:function`. An engine's name stands for that
    engine's choice, and `auto` for the installed engine's.
    """
    if kernel not in KERNELS and ":" not in kernel:
        raise CalibrationError(
            f"unknown kernel {kernel!r}; use {', '.join(KERNELS)} or module:function"
        )
    opened = open_device(device)
    if device == "cpu" and kernel in KERNELS:
        _require_cpu_trial(kernel, shape)
        kernel = "torch"
    with reporting_kernel_errors(kernel, "at start-up"):
        pipeline = build_pipeline(kernel, shape, opened, deployment or Deployment())
        for layout in pipeline.layouts:
            pipeline.check(layout)
    return pipeline


def build_pipeline(
    kernel: str, shape: Shape, device: torch.device, deployment: Deployment
) -> Pipeline:
    """Without open_pipeline's checks."""
    if ":" in kernel:
        return UserPipeline(kernel, shape, device)
    if kernel == "torch":
        return TorchPipeline(shape, device)
    if kernel == "deepgemm":
        return DeepGemmPipeline(shape, device)
    engine = kernel if kernel in ENGINES else _installed_engine()
    family = kernel if kernel in FAMILIES else None
    pipeline_class = VllmPipeline if engine == "vllm" else SglangPipeline
    return pipeline_class(shape, device, deployment, family)


def _installed_engine() -> str:
    for engine in ENGINES:
        if find_spec(engine):
            return engine
    raise CalibrationError(
        "this Python has neither vLLM nor SGLang, so their kernels cannot be timed; use your "
        "engine's (--python, for tempoctl), or give --kernel deepgemm, torch or module:function"
    )


def _require_cpu_trial(kernel: str, shape: Shape) -> None:
    if kernel not in ("auto", "torch"):
        raise CalibrationError(f"the kernel {kernel} needs a GPU; on a CPU use --kernel torch")
    if shape.dtype != "bf16":
        raise CalibrationError(f"on a CPU torch is not timed in {shape.dtype}; use --dtype bf16")
    if shape.hidden * shape.ffn > MAX_CPU_WEIGHTS:
        raise CalibrationError("on a CPU use a toy shape, such as --hidden 128 --ffn 64")
