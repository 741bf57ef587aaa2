"""Times one rank's expert pipeline over a grid, and writes a CSV for `tempoctl fit`."""

import argparse
import sys
import time
from pathlib import Path

from .command import exit_status, whole_number
from .deployment import Deployment, slots_per_rank
from .files import require_writable
from .shape import BYTES_PER_WEIGHT, LAYOUTS, MAX_WIDTH, Shape

KERNEL_HELP = (
    "as `tempoctl status` names it (deepgemm, triton, trtllm, cutlass, ...), or torch, or "
    "module:function (default: the installed engine's choice; vllm or sglang names the engine)"
)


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
    add("--kernel", default="auto", help=KERNEL_HELP)
    add("--experts", type=whole_number(8192), help="of a layer, for the default of --slots")
    add("--top-k", type=whole_number(8192), default=Deployment.top_k, help="default: %(default)s")
    add("--ranks", type=whole_number(4096), default=Deployment.ranks, help="default: %(default)s")
    add("--slots", type=whole_number(8192), help="of all ranks (default: --experts and 32 more)")
    add("--layout", choices=LAYOUTS, help="time only this one (default: all that the kernel has)")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is for trying it")
    add("--seconds", type=whole_number(86400), default=270, help="time budget (default: 270)")
    add("--max-experts", type=whole_number(1000), help="default: a rank's slots, else 40")
    add("--max-tokens", type=whole_number(1 << 16), help="an expert (default: 4096, 512 on a CPU)")
    return parser.parse_args()


def calibrate(flags: argparse.Namespace) -> None:
    deadline = time.monotonic() + flags.seconds
    require_writable(flags.output)
    slots = slots_per_rank(flags.ranks, flags.slots, flags.experts)
    from .calibration import run_calibration  # Late, so that --help needs no torch.

    on_gpu = flags.device == "cuda"
    max_experts = flags.max_experts or slots or (Deployment.slots_per_rank if on_gpu else 8)
    run_calibration(
        Shape(flags.hidden, flags.ffn, flags.dtype),
        Deployment(flags.ranks, max(slots or 0, max_experts), flags.top_k),
        kernel=flags.kernel,
        device=flags.device,
        layout=flags.layout,
        max_experts=max_experts,
        max_tokens=flags.max_tokens or (4096 if on_gpu else 512),
        output=flags.output,
        deadline=deadline,
    )


if __name__ == "__main__":
    sys.exit(exit_status(lambda: calibrate(parse_flags()), "stopped; the same command resumes"))
