"""A real tempod with metrics, and real rank processes for it."""

import random
import subprocess

from local_daemon import LocalDaemon
from loopback import fetch, free_address
from programs import BUILD
from waiting import eventually

TEMPOD, TEMPOCTL = BUILD / "bin/tempod", BUILD / "bin/tempoctl"
PROMTOOL = BUILD / "prometheus/promtool"
RANKS, LAYERS, EXPERTS, SLOTS, TOKENS = 4, 3, 12, 20, 32


def run(*command, **options):
    return subprocess.run(command, text=True, capture_output=True, timeout=100, **options)


class Daemon(LocalDaemon):
    def __init__(self, folder, spawn):
        super().__init__(BUILD / "bin", folder / "s")
        self.metrics, self.spawn = free_address(), spawn
        self.start()

    def start(self, *flags):
        super().start("--metrics", self.metrics, *flags)

    def groups(self):
        return self.ask("status")["groups"]

    def scrape(self):
        return fetch(f"http://{self.metrics}/metrics")

    def samples(self):
        lines = [line for line in self.scrape().splitlines() if not line.startswith("#")]
        samples = {series: float(value) for series, value in map(str.split, lines)}
        assert len(samples) == len(lines)
        return samples


class Engine:
    def __init__(
        self, daemon, name="main", launch="1", ranks=RANKS, slots=SLOTS, same_tokens=False
    ):
        self.daemon, self.key, self.steps = daemon, (name, launch), 0
        self.random = random.Random(1)
        self.live_layers = LAYERS  # the others get only padding
        shape = (RANKS, LAYERS, EXPERTS, slots, 0, RANKS, *(["same-tokens"] if same_tokens else []))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.ranks = [
            daemon.spawn(BUILD / "tests/rank", daemon.socket, name, launch, rank, *shape, **pipes)
            for rank in range(1 if same_tokens else ranks)
        ]
        for layer in range(LAYERS):
            phy2log = [*range(EXPERTS), *range(slots - EXPERTS)]
            self.random.shuffle(phy2log)
            for rank in self.ranks:
                assert self.tell(rank, "place", layer, *phy2log) == "0\n"
        eventually(lambda: self.status().get("ranks_connected") == ranks)

    @staticmethod
    def tell(rank, *words):
        print(*words, file=rank.stdin, flush=True)
        return rank.stdout.readline()

    def status(self):
        groups = self.daemon.groups()
        return next((each for each in groups if (each["name"], each["launch"]) == self.key), {})

    def play(self, steps=8):
        for _ in range(steps):
            for rank in self.ranks:
                picks = self.live_layers * TOKENS
                ids = [min(self.random.choices(range(EXPERTS), k=2)) for _ in range(picks)]
                ids += [-1] * (LAYERS * TOKENS - picks)
                self.tell(rank, "step", self.steps, RANKS * TOKENS, TOKENS, *ids)
            self.steps += 1

    def play_until(self, get):
        return eventually(lambda: self.play() or get())

    def apply_tables(self):
        self.play_until(lambda: "every rank" in self.status().get("note", ""))
        return self
