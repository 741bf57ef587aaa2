"""Runs one benchmark, and saves its figures as they come."""

import argparse
import platform
import sys
import time
from importlib import import_module
from pathlib import Path

import torch

from tempod.calibrate.errors import CalibrationError

from . import gain_bench, kernel_bench, step_bench
from .device import Cpu, Device, Gpu
from .errors import BenchError


def describe(device: Device) -> dict[str, str]:
    versions = {name: str(import_module(name).__version__) for name in ("torch", "triton", "numpy")}
    cuda = {"CUDA of torch": str(torch.version.cuda)} if device.is_gpu else {}
    return {"device": device.name, **versions, **cuda, "Python": platform.python_version()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["kernel", "step", *gain_bench.MODELS])
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--data", type=Path, required=True, help="a folder of routing data")
    parser.add_argument("--output", type=Path, required=True, help="a JSON file")
    parser.add_argument("--deadline", type=float, default=float("inf"), help="in Unix time")
    options = parser.parse_args()
    try:
        device = Gpu() if options.device == "cuda" else Cpu()
        if options.name in gain_bench.MODELS:
            deadline = time.monotonic() + options.deadline - time.time()
            model = gain_bench.MODELS[options.name]
            sections = gain_bench.run(device, model, options.data, deadline)
        else:
            sections = (kernel_bench if options.name == "kernel" else step_bench).run(device)
        for section in sections:
            section.machine = describe(device)
            for target in section.targets:
                target.met = target.met if device.is_gpu else None
            section.save(options.output)
    except (BenchError, CalibrationError) as error:
        sys.exit(f"{options.name}: {error}")


if __name__ == "__main__":
    main()
