"""Runs one benchmark, and saves its figures as they come."""

import argparse
import platform
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import torch

from tempod.calibrate.errors import CalibrationError

from . import gain_bench, kernel_bench, same_step_bench, step_bench, stock_bench
from .catalog import BENCHMARKS
from .device import Cpu, Device, Gpu
from .errors import BenchError
from .report import Section


def describe(device: Device) -> dict[str, str]:
    versions = {name: str(import_module(name).__version__) for name in ("torch", "triton", "numpy")}
    cuda = {"CUDA of torch": str(torch.version.cuda)} if device.is_gpu else {}
    return {"device": device.name, **versions, **cuda, "Python": platform.python_version()}


def run(name: str, device: Device, data: Path, deadline: float) -> Iterator[Section]:
    if name in gain_bench.MODELS:
        return gain_bench.run(device, gain_bench.MODELS[name], data, deadline)
    if name == "over-stock":
        return stock_bench.run(device, data, deadline)
    fixed = {
        "kernel": kernel_bench.run,
        "same-step-kernel": same_step_bench.run,
        "step": step_bench.run,
    }
    return fixed[name](device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=list(BENCHMARKS))
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--data", type=Path, required=True, help="a folder of routing data")
    parser.add_argument("--output", type=Path, required=True, help="a JSON file")
    parser.add_argument("--deadline", type=float, default=float("inf"), help="in Unix time")
    options = parser.parse_args()
    try:
        device = Gpu() if options.device == "cuda" else Cpu()
        deadline = time.monotonic() + options.deadline - time.time()
        for section in run(options.name, device, options.data, deadline):
            section.machine = describe(device)
            for target in section.targets:
                target.met = target.met if device.is_gpu else None
            section.save(options.output)
    except (BenchError, CalibrationError) as error:
        sys.exit(f"{options.name}: {error}")


if __name__ == "__main__":
    main()
