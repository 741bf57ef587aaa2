"""Usage: metrics_bench.py BUILD. What metrics cost tempod, on synthetic routing of DeepSeek-V3's
shape. 8 real ranks are connected; tempod scales their counts up to a larger group's."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from local_daemon import LocalDaemon
from loopback import fetch, free_address

LAYERS, EXPERTS, CONNECTED, PICKS, STEPS = 58, 256, 8, 128, 48
SCRAPE_EVERY_S, SCRAPES, STORM_S, STORM_CALLERS = 15, 2, 5, 8


class Deployment:
    def __init__(self, build: Path, stack: ExitStack) -> None:
        self.build, self.stack = build, stack
        socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket")
        self.address = free_address()
        self.tempod = stack.enter_context(closing(LocalDaemon(build / "bin", socket)))
        config = socket.with_name("tempod.toml")
        config.write_text('log_level = "error"\n')
        self.tempod.start("--metrics", self.address, "--config", config)

    def start(self, program: str, *arguments: object) -> subprocess.Popen[str]:
        command = [str(word) for word in (self.build / program, *arguments)]
        pipe = subprocess.PIPE
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        self.stack.enter_context(child)
        self.stack.callback(child.kill)
        return child

    def scrape(self) -> str:
        return fetch(f"http://{self.address}/metrics")

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.tempod.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def share_of_a_core(self, work: Callable[[], None]) -> float:
        cpu, start = self.cpu_seconds(), time.monotonic()
        work()
        return (self.cpu_seconds() - cpu) / (time.monotonic() - start)

    def scrape_as_prometheus(self) -> None:
        for _ in range(SCRAPES):
            self.scrape()
            time.sleep(SCRAPE_EVERY_S)

    def scrape_in_a_storm(self) -> None:
        def call(until: float) -> None:
            while time.monotonic() < until:
                self.scrape()

        with ThreadPoolExecutor(STORM_CALLERS) as pool:
            list(pool.map(call, [time.monotonic() + STORM_S] * STORM_CALLERS))


def tell(rank: subprocess.Popen[str], *words: object) -> None:
    assert rank.stdin and rank.stdout
    print(*words, file=rank.stdin, flush=True)
    rank.stdout.readline()


def play_engine(deployment: Deployment, ranks: int, slots: int) -> None:
    shape = (ranks, LAYERS, EXPERTS, slots, 0, ranks)
    engine = [
        deployment.start("tests/rank", deployment.tempod.socket, "g", 1, r, *shape)
        for r in range(CONNECTED)
    ]
    draw = random.Random(1)
    for layer in range(LAYERS):
        phy2log = [slot % EXPERTS for slot in range(slots)]
        draw.shuffle(phy2log)
        for rank in engine:
            tell(rank, "place", layer, *phy2log)
    time.sleep(1)
    weights = [1 / (8 + expert) for expert in range(EXPERTS)]
    for step in range(STEPS):
        for rank in engine:
            ids = draw.choices(range(EXPERTS), weights, k=LAYERS * PICKS)
            tell(rank, "step", step, ranks * PICKS // 8, PICKS, *ids)
    while 'tempod_group_solves_pending{group="g"} 0' not in deployment.scrape():
        time.sleep(1)
    if "tempod_group_gap_to_bound_ratio" not in deployment.scrape():
        sys.exit("tempod has made no table")
    time.sleep(SCRAPE_EVERY_S)


def main(build: Path) -> None:
    print(f"tempod's share of a core, idle (measured)\n{'':18}every 15 s  in a storm")
    for ranks, slots in [(0, 0), (8, 288), (320, 640)]:
        with ExitStack() as stack:
            deployment = Deployment(build, stack)
            if ranks:
                play_engine(deployment, ranks, slots)
            calm = deployment.share_of_a_core(deployment.scrape_as_prometheus)
            storm = deployment.share_of_a_core(deployment.scrape_in_a_storm)
            print(f"{ranks:>4} ranks, scraped {calm:9.3%} {storm:11.2%}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
