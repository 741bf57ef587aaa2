"""The gain of each policy, measured: one GPU plays every rank in turn."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from tempod.calibrate.deployment import Deployment
from tempod.calibrate.errors import CalibrationError
from tempod.calibrate.kernels import open_pipeline
from tempod.calibrate.pipeline import Pipeline
from tempod.calibrate.shape import Shape

from . import gain_report, solver
from .device import Device
from .errors import require
from .experts import LAYOUT, calibrate, phase_of, time_dispatches
from .gain_report import POLICIES, Makespans
from .library import Counts, Floats, Ids
from .rank import Rank
from .report import Row, Section, Target
from .routing_data import load_statistics
from .solver import Cost, Fit, Placement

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


class Experiment:
    """A model's experts on this device, their fitted cost, and the layers to judge."""

    def __init__(self, device: Device, model: Model, data: Path) -> None:
        self.model = model = model if device.is_gpu else model.toy()
        self.random = np.random.default_rng(0)
        self._statistics = load_statistics(data, model.experts)
        deployment = Deployment(model.ranks, model.slots_per_rank, TOP_K)
        self.pipeline, self._caveats = open_experts(model.shape, device, deployment)
        self._device = device
        self._fits = calibrate(self.pipeline, model.slots_per_rank, max(model.tokens_per_rank))
        self._layers_begun = 0

    def cost(self, ids: Ids) -> Cost:
        """For the batch with these picks."""
        return self._fits[phase_of(ids.size / (self.model.ranks * self.model.slots_per_rank))].cost

    def time_us(self, by_size: dict[int, dict[str, Counts]]) -> dict[int, dict[str, float]]:
        """The makespan of each policy's dispatch, at each size."""
        cases = {(size, p): each for size, own in by_size.items() for p, each in own.items()}
        times = time_dispatches(self._device, self.pipeline, self.model.ranks, cases)
        return {size: {p: times[size, p] for p in own} for size, own in by_size.items()}

    def layers(self, deadline: float) -> Iterator[tuple[Floats, Placement, int]]:
        """Each one's totals, placement and step to judge, while another fits before `deadline`."""
        model, all_totals = self.model, self._statistics.totals
        for layer in np.resize(self.random.permutation(len(all_totals)), model.batches):
            started, totals = time.monotonic(), all_totals[layer]
            slots = model.ranks * model.slots_per_rank
            step = solver.warm_up_steps() + int(self.random.integers(JUDGED_STEPS))
            self._layers_begun += 1
            yield totals, solver.eplb_placement(totals, model.ranks, slots), step
            if time.monotonic() + 1.5 * (time.monotonic() - started) > deadline:
                return

    def section(
        self, title: str, targets: list[Target], tables: dict[str, list[Row]], *notes: str
    ) -> Section:
        model, pipeline, source = self.model, self.pipeline, self._statistics.description
        return Section(
            title=title,
            workload=f"{source}; top-{TOP_K} batches are sampled from the totals",
            notes=[
                *self._caveats,
                f"{model.ranks} ranks of {model.slots_per_rank} slots, with EPLB's placement.",
                f"Experts of {model.shape.hidden} by {model.shape.ffn} in {pipeline.shape.dtype},",
                f"on the kernel `{pipeline.name}` ({LAYOUT}).",
                *(fit_note(phase, fit) for phase, fit in self._fits.items()),
                f"Means of {self._layers_begun} batches of each size,",
                f"of the {model.batches} planned.",
                *notes,
            ],
            targets=targets,
            tables=tables,
        )


def fit_note(phase: str, fit: Fit) -> str:
    constants = ", ".join(f"{name} {value:.4g}" for name, value in asdict(fit.cost).items())
    return (
        f"The cost in {phase} was fitted in this run ({constants}), "
        f"with a mean error of {fit.mean_error:.1%}."
    )


def run(device: Device, model: Model, data: Path, deadline: float) -> Iterator[Section]:
    """Each layer adds a batch of every size."""
    experiment = Experiment(device, model, data)
    model, random = experiment.model, experiment.random
    by_size: dict[int, list[Makespans]] = {tokens: [] for tokens in model.tokens_per_rank}
    for totals, placement, step in experiment.layers(deadline):
        dispatches, modelled = {}, {}
        for tokens in by_size:
            history, ids = draw_steps(totals, model.ranks * tokens, step, random)
            cost = experiment.cost(ids)
            own = dispatches[tokens] = route(device, cost, placement, history, ids)
            modelled[tokens] = {p: solver.makespan_us(cost, placement, own[p]) for p in POLICIES}
        for tokens, measured in experiment.time_us(dispatches).items():
            by_size[tokens].append(Makespans(measured, modelled[tokens]))
        yield experiment.section(
            f"The measured gain: {model.name}",
            gain_report.targets(by_size),
            {"A layer's makespan, and its gain over `uniform`": gain_report.rows(by_size)},
            "All-to-all time is not in these figures.",
        )


def open_experts(
    shape: Shape, device: Device, deployment: Deployment
) -> tuple[Pipeline, list[str]]:
    """The engine's kernel, or else the first that works, with notes on what failed."""
    caveats: dict[str, str] = {}
    for dtype in dict.fromkeys((shape.dtype, "bf16")):
        for kernel in ("auto", "deepgemm", "torch") if device.is_gpu else ("torch",):
            try:
                own = replace(shape, dtype=dtype)
                return open_pipeline(kernel, own, device.kind, deployment), list(caveats.values())
            except CalibrationError as error:
                failure = error
                if kernel == "auto":
                    caveats["kernel"] = f"**Not the engine's kernel**: {error}."
        caveats = {"dtype": f"**In bf16, because {dtype} failed**: {failure}."}
    raise failure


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
    dispatches = {}
    with closing(Rank(device, [placement])) as rank:
        for policy in POLICIES:
            rank.set_tables(0, solver.plan_after(policy, cost, placement, history).shares[None])
            dispatches[policy] = dispatch_step(device, rank, placement, ids, len(history), policy)
    return dispatches


def dispatch_step(
    device: Device, rank: Rank, placement: Placement, ids: Ids, step: int, policy: str
) -> Counts:
    """Each slot's tokens. The same step has the same draws, so equal tables pick alike."""
    on_device = torch.from_numpy(ids).to(device.kind)
    slots = torch.full_like(on_device, -1)
    rank.begin_step(0, step)
    rank.route(0, on_device, slots)
    rank.end_step()
    picked = slots.cpu().numpy()
    require(rank.layers_on_table() == 1, f"the client refused {policy}'s table")
    in_range = picked.min() >= 0 and picked.max() < placement.slots
    is_right = in_range and np.array_equal(placement.phy2log[picked], ids)
    require(is_right, f"under {policy}, a token went to the wrong expert")
    return solver.count(picked, placement.slots)
