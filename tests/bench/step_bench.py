"""The host's time that a plugin adds to a step whose routes are replayed from a graph.

It times the plugins' step wrapper, with begin_step and end_step, for one rank of DeepSeek-V3 on 32,
on synthetic ids, while a real tempod serves tables. With no GPU the kernels' CPU twins stand in for
the two launches, and clear and copy the step's 59 KB of counts inside the timed calls.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import torch
from local_daemon import LocalDaemon

from tempod import Client
from tempod.plugins.session import Session

TARGET_US = 20
RANKS, LAYERS, EXPERTS, SLOTS, TOP_K, TOKENS = 32, 58, 256, 320, 8, 32


def forward_pass(client: Client) -> Callable[[], None]:
    ids = torch.rand(TOKENS, EXPERTS, device=client.device).topk(TOP_K).indices

    def routes() -> None:
        for layer in range(LAYERS):
            client.route(layer, ids)

    if client.device.type == "cpu":
        return routes
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        routes()
    return graph.replay


def work() -> None:
    """10 ms of Python and of torch's host code, as an engine's scheduler runs between steps."""
    until = time.perf_counter() + 0.01
    while time.perf_counter() < until:
        torch.tensor(sorted({request: request % 7 for request in range(4096)}.values())).cumsum(0)


def sleep() -> None:
    time.sleep(0.01)  # the core is given away, and comes back with cold caches


GAPS = (
    ("nothing", lambda: None, 2000),
    ("10 ms of work", work, 300),
    ("10 ms of sleep", sleep, 300),
)


def around_us(
    session: Session | None, forward: Callable[[], None], gap: Callable[[], None]
) -> float:
    """The time before and after one forward pass. With no session, that is the clock's own."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    gap()
    started = time.perf_counter_ns()
    if session is None:
        begun = time.perf_counter_ns()
        forward()
        done = time.perf_counter_ns()
    else:
        with session.step(RANKS * TOKENS):
            begun = time.perf_counter_ns()
            forward()
            done = time.perf_counter_ns()
    return (begun - started + time.perf_counter_ns() - done) / 1000


def measure(socket: Path, device: str) -> None:
    with Client(
        launch="bench",
        rank=0,
        ranks=RANKS,
        layers=LAYERS,
        experts=EXPERTS,
        slots=SLOTS,
        socket=socket,
        device=device,
    ) as client:
        for layer in range(LAYERS):
            client.set_placement(layer, [slot % EXPERTS for slot in range(SLOTS)])
        session = Session(client, same_tokens=False, exchanges=False)
        forward = forward_pass(client)
        deadline = time.monotonic() + 60
        while client.stats().layers_on_table < LAYERS:
            if time.monotonic() > deadline:
                sys.exit(f"no tables came: {client.stats()}")
            around_us(session, forward, sleep)

        where = torch.cuda.get_device_name() if device == "cuda" else "the CPU twin"
        print(f"Host time added to a step on {where}, in us (target: {TARGET_US})")
        print(f"{'between steps':<16}{'median':>8}{'p99':>8}{'clock alone':>13}  target")
        for name, gap, steps in GAPS:
            times, clock = [], []
            for _ in range(steps):
                clock.append(around_us(None, forward, gap))
                times.append(around_us(session, forward, gap))
            floor = statistics.median(clock)
            median = statistics.median(times) - floor
            p99 = statistics.quantiles(times, n=100)[-1] - floor
            verdict = "met" if median <= TARGET_US else "missed"
            print(f"{name:<16}{median:8.1f}{p99:8.1f}{floor:13.1f}  {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    build = parser.parse_args().build
    os.environ["TEMPOD_LIBRARY"] = str(build / "lib/libtempod.so")
    with tempfile.TemporaryDirectory() as folder:
        socket, config = Path(folder, "tempod.sock"), Path(folder, "tempod.toml")
        # An unguarded policy, so that every layer is on a table.
        config.write_text('policy = "token-lp"\nlog_level = "error"\n')
        with closing(LocalDaemon(build / "bin", socket)) as daemon:
            daemon.start("--config", config)
            measure(socket, "cuda" if torch.cuda.is_available() else "cpu")


if __name__ == "__main__":
    main()
