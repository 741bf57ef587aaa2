"""The stages of `make gpu-check`, in order. As a program, it prints what the chosen ones need."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .stages import DEADLINE, Stage

# A weight is about the seconds that a stage gets after a slow build.
SANITIZERS = {"memcheck": 20, "racecheck": 40, "initcheck": 20, "synccheck": 20}
# The last three stop at their deadline, and so use up the time that the others leave.
BENCHMARKS = {
    "kernel": 80,
    "same-step-kernel": 50,
    "step": 25,
    "over-stock": 70,
    "deepseek-v3": 80,
    "qwen3-235b": 50,
}
NO_NCCL = "built without NCCL"


def _tests(device: str, build: Path) -> list[Stage]:
    if device == "cpu":
        return [Stage("gpu_test", [str(build / "tests/gpu_test_on_cpu")], 20, "gpu_test_on_cpu")]
    gpu_test = str(build / "tests/gpu_test")
    nccl_test = build / "tests/nccl_test"
    nccl = [str(nccl_test)] if nccl_test.exists() else ["sh", "-c", f"echo {NO_NCCL}; false"]
    pytest = [sys.executable, "-m", "pytest", "-v", "--tb=short", "-m", "gpu or either_device"]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
    return [
        Stage("gpu_test", [gpu_test], 30, "gpu_test"),
        Stage("nccl_test", nccl, 15, "nccl_test", NO_NCCL),
        Stage("pytest", [*pytest, "--continue-on-collection-errors"], 60, "tempod_client"),
        *(
            Stage(tool, [*sanitizer, tool, gpu_test], weight, "gpu_test", "Device not supported")
            for tool, weight in SANITIZERS.items()
        ),
    ]


def make_stages(device: str, build: Path, data: Path, parts: Path) -> list[Stage]:
    """The tests come first, so that a run that is cut short has said whether results are right."""
    bench = [sys.executable, "-m", "gpu.bench", "--device", device, "--data", str(data)]
    bench += ["--deadline", DEADLINE]
    return _tests(device, build) + [
        Stage(name, [*bench, name, "--output", str(parts / name)], weight, "tempod_bench")
        for name, weight in BENCHMARKS.items()
    ]


def choose(stages: Sequence[Stage], only: str) -> list[Stage]:
    """Those that `only` names, or all if it is empty."""
    names = [stage.name for stage in stages]
    if unknown := [name for name in only.split() if name not in names]:
        sys.exit(f'gpu-check: no stage is named "{unknown[0]}"; ONLY takes: {" ".join(names)}')
    return [stage for stage in stages if stage.name in (only.split() or names)]


def add_choices(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--only", default="", help="names of stages, with spaces between")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_choices(parser)
    options = parser.parse_args()
    stages = choose(make_stages(options.device, Path(), Path(), Path()), options.only)
    print(*dict.fromkeys(stage.target for stage in stages))


if __name__ == "__main__":
    main()
