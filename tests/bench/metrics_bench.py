"""Usage: metrics_bench.py BUILD. What metrics cost tempod, on synthetic routing of DeepSeek-V3's
shape. 8 real ranks are connected; tempod scales their counts up to a larger group's."""

import random
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

LAYERS, EXPERTS, CONNECTED, PICKS, STEPS = 58, 256, 8, 128, 48
SCRAPE_EVERY_S, SCRAPES, STORM_S, STORM_CALLERS = 15, 2, 5, 8


class Rig:
    def __init__(self, build: Path, stack: ExitStack) -> None:
        self.build, self.stack = build, stack
        self.socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.tempod = self.start("bin/tempod", "--socket", self.socket, "--metrics", self.address)
        self.wait("up")

    def start(self, program: str, *arguments: object) -> subprocess.Popen[str]:
        command = [str(word) for word in (self.build / program, *arguments)]
        pipe = subprocess.PIPE
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        self.stack.enter_context(child)
        self.stack.callback(child.kill)
        return child

    def wait(self, goal: str) -> None:
        command = [str(self.build / "bin/tempoctl"), "wait", goal, "--socket", str(self.socket)]
        subprocess.run(command, check=True)

    def scrape(self) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.address}/metrics") as reply:
            return str(reply.read().decode())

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


def play_engine(rig: Rig, ranks: int, slots: int) -> None:
    shape = (ranks, LAYERS, EXPERTS, slots, 0, ranks)
    engine = [rig.start("tests/rank", rig.socket, "g", 1, r, *shape) for r in range(CONNECTED)]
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
    while 'tempod_group_solves_pending{group="g"} 0' not in rig.scrape():
        time.sleep(1)
    if "tempod_group_gap_to_bound_ratio" not in rig.scrape():
        sys.exit("tempod has made no table")
    time.sleep(SCRAPE_EVERY_S)


def main(build: Path) -> None:
    print(f"tempod's share of a core, idle (measured)\n{'':18}every 15 s  in a storm")
    for ranks, slots in [(0, 0), (8, 288), (320, 640)]:
        with ExitStack() as stack:
            rig = Rig(build, stack)
            if ranks:
                play_engine(rig, ranks, slots)
            calm = rig.share_of_a_core(rig.scrape_as_prometheus)
            storm = rig.share_of_a_core(rig.scrape_in_a_storm)
            print(f"{ranks:>4} ranks, scraped {calm:9.3%} {storm:11.2%}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
