"""Times the all-to-all between the ranks, and writes a CSV for `tempoctl fit --traffic`."""

import argparse
import os
import sys
from pathlib import Path

from .command import exit_status, say, whole_number
from .errors import CalibrationError
from .files import require_writable, write_atomically
from .shape import MAX_WIDTH

LAUNCH = "torchrun --nproc-per-node 8 -m tempod.calibrate.traffic"
# A line needs several points, and the ladder doubles from one token for each peer.
LEAST_TOKENS_A_PEER = 8


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=LAUNCH,
        description=__doc__,
        epilog="Example: %(prog)s --hidden 7168 --dtype fp8 --output traffic.csv",
    )
    add = parser.add_argument
    add("--hidden", type=whole_number(MAX_WIDTH), required=True, help="a token's width")
    add("--dtype", choices=("fp8", "bf16"), required=True, help="of the dispatch; combine is bf16")
    add("--output", type=Path, required=True, help="the CSV, which rank 0 writes")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cuda uses NCCL, and cpu gloo")
    add("--max-tokens", type=whole_number(1 << 20), default=32768, help="a rank (default: 32768)")
    return parser.parse_args()


def measure(flags: argparse.Namespace) -> None:
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    if ranks < 2:
        raise CalibrationError(f"an all-to-all needs two ranks or more; start it with `{LAUNCH}`")
    if flags.max_tokens < LEAST_TOKENS_A_PEER * ranks:
        raise CalibrationError(
            f"{ranks} ranks need --max-tokens {LEAST_TOKENS_A_PEER * ranks} or more"
        )
    is_writer = os.environ.get("RANK") == "0"
    if is_writer:
        require_writable(flags.output)
    from .all_to_all import time_traffic  # Late, so that --help needs no torch.

    times = time_traffic(flags.hidden, flags.dtype, flags.device, flags.max_tokens)
    if is_writer:
        rows = "".join(f"{tokens},{time_us:.3f}\n" for tokens, time_us in times.items())
        write_atomically(flags.output, "tokens,time_us\n" + rows)
        say(f"{flags.output} has {len(times)} sizes, timed between {ranks} ranks")


if __name__ == "__main__":
    sys.exit(exit_status(lambda: measure(parse_flags()), "stopped; nothing was written"))
