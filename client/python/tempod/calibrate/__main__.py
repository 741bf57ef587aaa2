"""Times one rank's expert pipeline over a grid, and writes a CSV for `tempoctl fit`."""

import argparse
import sys
import time
from pathlib import Path

from .command import exit_status, whole_number
from .files import require_writable
from .shape import BYTES_PER_WEIGHT, LAYOUTS, MAX_WIDTH, Shape


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tempod.calibrate",
        description=__doc__,
        epilog="Example: %(prog)s --hidden 7168 --ffn 2048 --dtype fp8 --output timings.csv",
    )
    add = parser.add_argument
    add("--hidden", type=whole_number(MAX_WIDTH), required=True, help="an expert's input width")
    add("--ffn", type=whole_number(MAX_WIDTH), required=True, help="an expert's inner width")
    add("--dtype", choices=BYTES_PER_WEIGHT, required=True, help="of the weights")
    add("--output", type=Path, required=True, help="the CSV; one that exists is resumed")
    add("--kernel", default="auto", help="auto, deepgemm, vllm, sglang, torch or module:function")
    add("--layout", choices=LAYOUTS, help="time only this one (default: all that the kernel has)")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is for trying it")
    add("--seconds", type=whole_number(86400), default=270, help="time budget (default: 270)")
    add("--max-experts", type=whole_number(1000), help="default: 40, or 8 on a CPU")
    add("--max-tokens", type=whole_number(1 << 16), help="an expert (default: 4096, 512 on a CPU)")
    return parser.parse_args()


def calibrate(flags: argparse.Namespace) -> None:
    deadline = time.monotonic() + flags.seconds
    require_writable(flags.output)
    from .calibration import run_calibration  # Late, so that --help needs no torch.

    on_gpu = flags.device == "cuda"
    run_calibration(
        Shape(flags.hidden, flags.ffn, flags.dtype),
        kernel=flags.kernel,
        device=flags.device,
        layout=flags.layout,
        max_experts=flags.max_experts or (40 if on_gpu else 8),
        max_tokens=flags.max_tokens or (4096 if on_gpu else 512),
        output=flags.output,
        deadline=deadline,
    )


if __name__ == "__main__":
    sys.exit(exit_status(lambda: calibrate(parse_flags()), "stopped; the same command resumes"))
