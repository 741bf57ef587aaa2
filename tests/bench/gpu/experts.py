"""One GPU's times for the expert work of any rank."""

from collections.abc import Mapping

import numpy as np

from tempod.calibrate.grid import grid
from tempod.calibrate.pipeline import Pipeline
from tempod.calibrate.shape import Layout
from tempod.calibrate.timer import time_us

from .device import Device
from .library import Counts
from .solver import Fit, fit_cost

LAYOUT: Layout = "contiguous"
# A single pass is noisy, so the slowest rank in it may be only the second slowest.
CANDIDATES = 2


def calibrate(pipeline: Pipeline, slots_per_rank: int, max_tokens: int) -> Fit:
    """On the calibrator's grid, up to `max_tokens` an expert. Idle slots stay, as in serving."""
    timings = []
    for point in grid([LAYOUT], slots_per_rank, max_tokens):
        load = point.tokens_by_slot() + [0] * (slots_per_rank - point.active_experts)
        timings.append((point.active_experts, point.tokens, time_us(pipeline, LAYOUT, load)))
    return fit_cost(timings)


class SlowestRank:
    """For the dispatches of one batch. Equal loads get equal times, so equal policies tie."""

    def __init__(self, device: Device, pipeline: Pipeline, ranks: int) -> None:
        self._device, self._pipeline, self._ranks = device, pipeline, ranks
        self._rough: dict[tuple[int, ...], float] = {}
        self._careful: dict[tuple[int, ...], float] = {}

    def time_us(self, dispatch: Counts) -> float:
        """Runs every rank once, then times the slowest as calibration does."""
        expected = -(-int(dispatch.sum()) // len(dispatch))
        loads = sorted({tuple(load) for load in dispatch.reshape(self._ranks, -1).tolist()})
        for load in loads:
            if load not in self._rough:
                run = self._pipeline.prepare(LAYOUT, load, expected_tokens=expected)
                self._rough[load] = self._device.time_us(run, self._device.flush_cache)
        candidates = sorted(loads, key=self._rough.__getitem__)[-CANDIDATES:]
        for load in candidates:
            if load not in self._careful:
                self._careful[load] = time_us(self._pipeline, LAYOUT, load, expected)
        return max(self._careful[load] for load in candidates)


def time_dispatches(
    device: Device,
    pipeline: Pipeline,
    ranks: int,
    dispatches: Mapping[str, Counts],
    random: np.random.Generator,
    passes: int = 1,
) -> dict[str, float]:
    """Each policy's least makespan. Passes are shuffled, so that none always meets a warmer GPU."""
    times: dict[str, list[float]] = {policy: [] for policy in dispatches}
    for _ in range(passes):
        slowest = SlowestRank(device, pipeline, ranks)
        for policy in random.permutation(list(dispatches)):
            times[policy].append(slowest.time_us(dispatches[policy]))
    return {policy: min(own) for policy, own in times.items()}
