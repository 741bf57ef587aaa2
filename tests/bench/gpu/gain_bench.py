"""The gain of each policy, measured: one GPU plays every rank in turn."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from tempod.calibrate.errors import CalibrationError
from tempod.calibrate.kernels import open_pipeline
from tempod.calibrate.pipeline import Pipeline
from tempod.calibrate.shape import Shape

from . import gain_report, solver
from .device import Device
from .errors import require
from .experts import LAYOUT, SlowestRank, calibrate
from .gain_report import POLICIES, Makespans
from .library import Counts, Floats, Ids
from .rank import Rank
from .report import Section
from .routing_data import load_statistics
from .solver import Cost, Placement

TOP_K = 8
JUDGED_STEPS = 32


@dataclass(frozen=True)
class Model:
    name: str
    shape: Shape
    experts: int
    ranks: int
    slots_per_rank: int = 10
    tokens_per_rank: tuple[int, ...] = (2, 8, 32, 128, 512, 2048)
    batches: int = 32

    def toy(self) -> "Model":
        return replace(
            self,
            name=f"a toy with {self.name}'s experts",
            shape=Shape(hidden=16, ffn=16, dtype="bf16"),
            tokens_per_rank=(2, 32),
            batches=2,
        )


MODELS = {
    "deepseek-v3": Model("DeepSeek-V3", Shape(7168, 2048, "fp8"), experts=256, ranks=32),
    "qwen3-235b": Model("Qwen3-235B", Shape(4096, 1536, "bf16"), experts=128, ranks=16),
}


def run(device: Device, model: Model, data: Path, deadline: float) -> Iterator[Section]:
    """Adds a batch of every size in each round, while a round still fits before `deadline`."""
    model = model if device.is_gpu else model.toy()
    statistics = load_statistics(data, model.experts)
    pipeline, caveats = open_experts(model.shape, device)
    fit = calibrate(pipeline, model.slots_per_rank, max(model.tokens_per_rank))
    constants = ", ".join(f"{name} {value:.4g}" for name, value in asdict(fit.cost).items())

    by_size: dict[int, list[Makespans]] = {tokens: [] for tokens in model.tokens_per_rank}
    random = np.random.default_rng(0)
    layers = np.resize(random.permutation(len(statistics.totals)), model.batches)
    for batch, totals in enumerate(statistics.totals[layers]):
        started = time.monotonic()
        placement = solver.eplb_placement(totals, model.ranks, model.ranks * model.slots_per_rank)
        step = solver.warm_up_steps() + int(random.integers(JUDGED_STEPS))
        for tokens, batches in by_size.items():
            history, ids = draw_steps(totals, model.ranks * tokens, step, random)
            dispatches = route(device, fit.cost, placement, history, ids)
            slowest = SlowestRank(device, pipeline, model.ranks)
            # In any order, so that no policy always meets a warmer GPU.
            measured = {
                str(p): slowest.time_us(dispatches[p]) for p in random.permutation(POLICIES)
            }
            modelled = {p: solver.makespan_us(fit.cost, placement, dispatches[p]) for p in POLICIES}
            batches.append(Makespans(measured, modelled))
        yield Section(
            title=f"The measured gain: {model.name}",
            workload=f"{statistics.description}; top-{TOP_K} batches are sampled from the totals",
            notes=[
                *caveats,
                f"{model.ranks} ranks of {model.slots_per_rank} slots, with EPLB's placement.",
                f"Experts of {model.shape.hidden} by {model.shape.ffn} in {pipeline.shape.dtype},",
                f"on the kernel `{pipeline.name}` ({LAYOUT}).",
                f"The cost was fitted in this run ({constants}),",
                f"with a mean error of {fit.mean_error:.1%}.",
                f"Means of {batch + 1} batches of each size, of the {model.batches} planned.",
                "All-to-all time is not in these figures.",
            ],
            targets=gain_report.targets(by_size),
            tables={"A layer's makespan, and its gain over `uniform`": gain_report.rows(by_size)},
        )
        if time.monotonic() + 1.5 * (time.monotonic() - started) > deadline:
            return


def open_experts(shape: Shape, device: Device) -> tuple[Pipeline, list[str]]:
    """In bf16 where this GPU or torch has no working fp8 kernel, with a note that says so."""
    try:
        return open_pipeline("auto", shape, device.kind), []
    except CalibrationError as error:
        if shape.dtype == "bf16":
            raise
        caveat = f"**In bf16, because {shape.dtype} failed**: {error}."
    return open_pipeline("auto", replace(shape, dtype="bf16"), device.kind), [caveat]


def draw_steps(
    totals: Floats, tokens: int, step: int, random: np.random.Generator
) -> tuple[Counts, Ids]:
    """The counts of the steps before `step`, and that step's own ids."""

    def draw() -> Ids:
        return solver.draw_ids(totals, tokens, TOP_K, seed=int(random.integers(1 << 31)))

    return np.stack([solver.count(draw(), len(totals)) for _ in range(step)]), draw()


def route(
    device: Device, cost: Cost, placement: Placement, history: Counts, ids: Ids
) -> dict[str, Counts]:
    """Each policy's tokens in each slot, as the route kernel picks them for the whole group."""
    on_device = torch.from_numpy(ids).to(device.kind)
    dispatches = {}
    with closing(Rank(device, [placement])) as rank:
        for policy in POLICIES:
            slots = torch.full_like(on_device, -1)
            rank.set_tables(len(ids), solver.table_after(policy, cost, placement, history)[None])
            # The same step has the same draws, so equal tables pick alike.
            rank.begin_step(len(ids), step=len(history))
            rank.route(0, on_device, slots)
            rank.end_step()
            picked = slots.cpu().numpy()
            require(rank.layers_on_table() == 1, f"the client refused {policy}'s table")
            in_range = picked.min() >= 0 and picked.max() < placement.slots
            is_right = in_range and np.array_equal(placement.phy2log[picked], ids)
            require(is_right, f"under {policy}, a token went to the wrong expert")
            dispatches[policy] = solver.count(picked, placement.slots)
    return dispatches
