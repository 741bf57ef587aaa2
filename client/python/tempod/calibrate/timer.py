"""The median time of a call: CUDA-graph replays on a GPU, the wall clock on a CPU."""

import math
import random
import statistics
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

import torch

from .device import cache_bytes
from .pipeline import Pipeline, Run
from .shape import Layout

REPLAYS = 30
WARM_UPS = 3
# L2 does not evict strictly the oldest line, so one cache's worth of other weights is too little.
CACHES_BETWEEN_READS = 3
# Under load a GPU runs up to 17% slower for a few tenths of a second, which spans all replays.
SLOW_PERIOD_S = 0.5

Case = TypeVar("Case", bound=Hashable)


def lower_of_two(measure: Callable[[Case], float], cases: Iterable[Case]) -> dict[Case, float]:
    """Measures all cases twice, in two shuffled orders that are the same in every process.

    A case's two measurements are at least SLOW_PERIOD_S apart, so one slow period cannot hit both.
    """
    lowest = dict.fromkeys(cases, math.inf)
    shuffle = random.Random(0).sample
    ready_at: dict[Case, float] = {}
    for _ in range(2):
        for case in shuffle(list(lowest), len(lowest)):
            if case in ready_at:
                time.sleep(max(0, ready_at[case] - time.perf_counter()))
            lowest[case] = min(lowest[case], measure(case))
            ready_at[case] = time.perf_counter() + SLOW_PERIOD_S
    return lowest


def time_us(
    pipeline: Pipeline, layout: Layout, tokens: Sequence[int], expected_tokens: float | None = None
) -> float:
    """One rank's time for `tokens` in its slots, with no weights in L2. An idle rank takes 0."""
    active_bytes = pipeline.shape.expert_bytes * sum(1 for count in tokens if count > 0)
    copies = copies_to_evict(active_bytes, cache_bytes(pipeline.device)) if active_bytes else 1
    run = pipeline.prepare(layout, tokens, expected_tokens=expected_tokens, copies=copies)
    return median_us(run, pipeline.device) / copies if active_bytes else 0.0


def copies_to_evict(weight_bytes: float, cache: int) -> int:
    """How many sets of weights must take turns, as layers do, so that none stays in the cache."""
    return 1 + math.ceil(CACHES_BETWEEN_READS * cache / weight_bytes)


def median_us(run: Run, device: torch.device) -> float:
    return statistics.median(_replay_us(run) if device.type == "cuda" else _wall_us(run))


def capture_graph(run: Run) -> torch.cuda.CUDAGraph:
    run()  # Kernels compile and load on their first call, which a capture forbids.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return graph


def _replay_us(run: Run) -> list[float]:
    graph = capture_graph(run)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
    # The host never waits between replays, so it stays ahead and its launches are not timed.
    for _ in range(WARM_UPS):
        graph.replay()
    marks[0].record()
    for mark in marks[1:]:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    return [1e3 * start.elapsed_time(end) for start, end in pairwise(marks)]


def _wall_us(run: Run) -> list[float]:
    run()
    marks = [time.perf_counter()]
    for _ in range(REPLAYS):
        run()
        marks.append(time.perf_counter())
    return [1e6 * (end - start) for start, end in pairwise(marks)]
