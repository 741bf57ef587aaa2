"""What begin_step and end_step add to a step, and whether they make the host wait."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from statistics import median

import numpy as np
import torch

from .device import Device, Gpu, Work
from .errors import require
from .layers import Layers, make_layers
from .library import Floats
from .mappers import Tempod
from .rank import Rank
from .report import Row, Section, Target

EXPERTS = 256
TOKENS = 32
MOST_ADDED_US = 10.0
# Two size classes, by the group's tokens. Each has its own tables.
FIRST, LAST = 1 << 8, 1 << 12
# A client that is further ahead of its GPU puts off table changes, which would understate its time.
BURSTS = {"no table change": (LAST,) * 4, "a table change in each step": (FIRST, LAST) * 2}
# Enough to fill the client's ring of counts and all of its table buffers.
STEPS_AHEAD = 32


def run(device: Device) -> Iterator[Section]:
    layer_count, repeats = (58, 101) if device.is_gpu else (2, 3)
    layers = make_layers(device, layer_count, EXPERTS, "skewed", TOKENS)
    with closing(Rank(device, layers.placements)) as rank:
        mapper = Tempod(layers, rank)
        graph = device.capture(mapper.map_all)
        mapper.check(graph)
        tables = {FIRST: one_replica_shares(layers, 0), LAST: one_replica_shares(layers, -1)}
        for group_tokens, shares in tables.items():
            rank.set_tables(group_tokens, shares)

        rows: list[Row] = []
        targets = []
        for name, burst in BURSTS.items():
            check_burst(device, mapper, graph, burst, tables)
            bare_us, added_us, host_us = time_burst(device, rank, graph, burst, repeats)
            rows.append({"case": name, "graph": bare_us, "added": added_us, "host": host_us})
            targets.append(
                Target(
                    f"begin_step and end_step add at most {MOST_ADDED_US:g} µs ({name})",
                    f"{added_us:.2f} µs",
                    added_us <= MOST_ADDED_US,
                )
            )
        targets.append(host_runs_ahead(device, mapper))
    yield Section(
        title="Tables in, counts out",
        workload=f"synthetic picks of {TOKENS} tokens, {layer_count} layers of {EXPERTS} experts",
        notes=[
            f"Each figure is the median of {repeats} bursts. `graph` is the route kernels alone,",
            "`added` the device's time for the two calls, and `host` the caller's, with Python's.",
        ],
        targets=targets,
        tables={"Measured µs a step": rows},
    )


def one_replica_shares(layers: Layers, replica: int) -> Floats:
    """[layers, slots]: each expert whole to one replica, so that picks reveal the table."""
    shares = np.zeros((len(layers.placements), layers.placements[0].slots))
    for row, placement in zip(shares, layers.placements, strict=True):
        for expert in range(placement.experts):
            row[np.flatnonzero(placement.phy2log == expert)[replica]] = 1
    return shares


def play(rank: Rank, body: Work, burst: Sequence[int]) -> float:
    """Returns the host's time in begin_step and end_step, in µs a step."""
    seconds = 0.0
    for group_tokens in burst:
        start = time.perf_counter()
        rank.begin_step(group_tokens)
        begun = time.perf_counter()
        body()
        routed = time.perf_counter()
        rank.end_step()
        seconds += begun - start + time.perf_counter() - routed
    return 1e6 * seconds / len(burst)


def check_burst(
    device: Device, mapper: Tempod, graph: Work, burst: Sequence[int], tables: dict[int, Floats]
) -> None:
    """Every step of a burst that is queued as the timed ones are must route by its own table."""
    picks: list[torch.Tensor] = []

    def keep_picks() -> None:
        graph()
        picks.append(torch.stack(mapper.slots))

    device.time_us(partial(play, mapper.rank, keep_picks, burst), mapper.rank.await_counts)
    for group_tokens, picked in zip(burst, picks[-len(burst) :], strict=True):
        shares = np.take_along_axis(tables[group_tokens], picked.flatten(1).cpu().numpy(), axis=1)
        require(shares.all(), "a step did not route by the table of its size class")


def time_burst(
    device: Device, rank: Rank, graph: Work, burst: Sequence[int], repeats: int
) -> tuple[float, float, float]:
    """The graph's time, what a step adds to it, and the host's time: all in µs a step."""
    bare, added, host = [], [], []
    for _ in range(repeats):
        # Waiting for the counts keeps the ring from filling, when end_step would copy nothing.
        bare.append(device.time_us(lambda: [graph() for _ in burst], rank.await_counts))
        whole = device.time_us(lambda: host.append(play(rank, graph, burst)), rank.await_counts)
        added.append(whole - bare[-1])
    rank.await_counts()
    return median(bare) / len(burst), median(added) / len(burst), median(host)


def host_runs_ahead(device: Device, mapper: Tempod) -> Target:
    name = "no host synchronisation"
    if not isinstance(device, Gpu):
        return Target(name, "a CPU has no stream to run ahead of", None)
    steps = partial(play, mapper.rank, partial(mapper.map, 0), (FIRST, LAST) * (STEPS_AHEAD // 2))
    ahead = device.time_behind_spin(steps, Gpu.LONGEST_SPIN_CYCLES) is not None
    outcome = "queued" if ahead else "did not queue"
    return Target(name, f"the host {outcome} {STEPS_AHEAD} steps while the stream was busy", ahead)
