"""The kernels that can be timed."""

from ..device import open_device
from ..errors import CalibrationError
from ..pipeline import Pipeline
from ..shape import Shape
from .torch_grouped import TorchPipeline


def open_pipeline(kernel: str, shape: Shape, device: str = "cuda") -> Pipeline:
    """A pipeline whose every layout has passed its check. `auto` is the best one installed."""
    if kernel not in ("auto", "torch"):
        raise CalibrationError(f"unknown kernel {kernel!r}; use auto or torch")
    if device == "cpu" and shape.dtype == "fp8":
        raise CalibrationError("torch has no fp8 grouped GEMM on a CPU; use --dtype bf16")
    pipeline = TorchPipeline(shape, open_device(device))
    for layout in pipeline.layouts:
        pipeline.check(layout)
    return pipeline
