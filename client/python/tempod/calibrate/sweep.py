"""Times the points that a journal lacks, until they or the time run out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tqdm import tqdm

from .errors import reporting_kernel_errors
from .grid import Point
from .journal import Journal
from .pipeline import Pipeline
from .timer import time_us


@dataclass
class SweepCounts:
    resumed: int = 0
    timed: int = 0
    too_large: int = 0  # for the GPU's free memory
    out_of_time: int = 0


def sweep(
    pipeline: Pipeline, points: Sequence[Point], journal: Journal, deadline: float
) -> SweepCounts:
    """No point starts after `deadline`, which is on time.monotonic()'s clock."""
    waiting = [point for point in points if point not in journal.timed]
    counts = SweepCounts(resumed=len(points) - len(waiting))
    # disable=None draws the bar only on a terminal.
    with tqdm(total=len(points), initial=counts.resumed, unit="point", disable=None) as bar:
        for index, point in enumerate(waiting):
            if time.monotonic() >= deadline:
                counts.out_of_time = len(waiting) - index
                break
            measured = _time_if_it_fits(pipeline, point)
            if measured is None:
                counts.too_large += 1
            else:
                journal.append(point, measured)
                counts.timed += 1
            bar.update()
    return counts


def _time_if_it_fits(pipeline: Pipeline, point: Point) -> float | None:
    doing = f"on {point.tokens} tokens for {point.active_experts} experts, {point.layout}"
    with reporting_kernel_errors(pipeline.name, doing):
        try:
            return time_us(pipeline, point.layout, point.tokens_by_slot())
        except torch.OutOfMemoryError:
            return None
