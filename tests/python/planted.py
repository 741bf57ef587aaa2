"""A user's kernels. They take no time, and move the timer's clock by a known cost instead."""

import os
import signal
from types import SimpleNamespace

import torch

from tempod.calibrate import timer

COSTS = {
    "masked": {"a": 20, "b": 15, "b2": 6, "tile": 64, "c": 10, "beta": 0.14},
    "contiguous": {"a": 40, "b": 18, "b2": 12, "tile": 128, "c": 30, "beta": 0.125},
}


class Clock:
    """In place of the time module."""

    now = 0.0
    slow_period = (0.0, 0.0)  # from and until

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def work(self, microseconds):
        """Returns the time that it took, which is 17% more in the slow period, as on an H200."""
        start, end = self.slow_period
        taken = microseconds * (1.17 if start <= self.now < end else 1)
        self.now += 1e-6 * taken
        return taken


clock = Clock()
prepared = []


def cost_us(layout, tokens):
    cost = SimpleNamespace(**COSTS[layout])
    active = sum(count > 0 for count in tokens)
    tiles = sum(-(-count // cost.tile) for count in tokens)
    return max(
        cost.a + cost.b * active + cost.b2 * (tiles - active), cost.c + cost.beta * sum(tokens)
    )


def prepare(*, hidden, ffn, dtype, layout, tokens, expected_tokens, device):
    timer.time = clock
    prepared.append((hidden, ffn, dtype, layout, tokens, expected_tokens, device.type))
    if len(prepared) == int(os.getenv("PLANTED_CTRL_C_AT", "0")):
        os.killpg(0, signal.SIGINT)  # As a terminal does. The test gives it a group of its own.

    def run():
        clock.work(cost_us(layout, tokens))

    return run


def decode_only(**batch):
    return prepare(**batch)


decode_only.layouts = ["masked"]


def misspelt_layouts(**batch):
    return prepare(**batch)


misspelt_layouts.layouts = ["decode"]


def small_memory(**batch):
    if sum(batch["tokens"]) > 1000:
        raise torch.OutOfMemoryError("out of memory")
    return prepare(**batch)


def returns_nothing(**batch):
    pass


def takes_nothing():
    pass


def raises(**batch):
    raise ValueError("the first line\nand a second")
