"""One GPU's times for the expert work of any rank."""

from collections.abc import Mapping
from typing import NamedTuple

from tempod.calibrate.grid import grid
from tempod.calibrate.kernels.torch_grouped import SMALL_TILE_UP_TO
from tempod.calibrate.pipeline import Pipeline
from tempod.calibrate.shape import Layout
from tempod.calibrate.timer import Case, lower_of_two, time_us

from .device import Device
from .library import Counts
from .solver import Fit, fit_cost

LAYOUT: Layout = "contiguous"
# A single launch is noisy, so the slowest rank in it may be only the second slowest.
CANDIDATES = 2


class RankLoad(NamedTuple):
    tokens: tuple[int, ...]  # by slot
    mean_tokens: float  # of a slot, over all ranks


def phase_of(mean_tokens: float) -> str:
    """Kernels take a larger tile for large batches, and no one cost fits both."""
    return "decode" if mean_tokens <= SMALL_TILE_UP_TO else "prefill"


def calibrate(pipeline: Pipeline, slots_per_rank: int, max_tokens: int) -> dict[str, Fit]:
    """A cost for each phase, from the calibrator's grid up to `max_tokens` an expert."""
    times = lower_of_two(
        lambda point: time_us(pipeline, LAYOUT, point.tokens_by_slot(slots_per_rank)),
        grid([LAYOUT], slots_per_rank, max_tokens),
    )
    by_phase: dict[str, list[tuple[int, int, float]]] = {}
    for point, us in times.items():
        timing = (point.active_experts, point.tokens, us)
        by_phase.setdefault(phase_of(point.tokens / slots_per_rank), []).append(timing)
    return {phase: fit_cost(timings) for phase, timings in sorted(by_phase.items())}


def time_dispatches(
    device: Device, pipeline: Pipeline, ranks: int, dispatches: Mapping[Case, Counts]
) -> dict[Case, float]:
    """Each dispatch's makespan. Equal loads get equal times, so equal policies tie.

    A launch of each rank finds the slowest, which are then timed as in calibration. Both steps take
    the lower of two times for each rank, since the maximum over ranks would pick out a slow period.
    """
    loads = {
        case: {
            RankLoad(tuple(row), dispatch.mean()) for row in dispatch.reshape(ranks, -1).tolist()
        }
        for case, dispatch in dispatches.items()
    }

    def launch_us(load: RankLoad) -> float:
        run = pipeline.prepare(LAYOUT, load.tokens, expected_tokens=load.mean_tokens)
        return device.time_us(run, device.flush_cache)

    rough = lower_of_two(launch_us, (load for own in loads.values() for load in own))
    slowest = {
        case: sorted(own, key=rough.__getitem__)[-CANDIDATES:] for case, own in loads.items()
    }
    careful = lower_of_two(
        lambda load: time_us(pipeline, LAYOUT, load.tokens, load.mean_tokens),
        (load for own in slowest.values() for load in own),
    )
    return {case: max(careful[load] for load in own) for case, own in slowest.items()}
