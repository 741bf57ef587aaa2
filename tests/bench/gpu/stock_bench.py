"""The gain over the stock engine, measured for ranks that hold the same tokens."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import torch

from . import solver, stock_report
from .device import Device
from .gain_bench import MODELS, Experiment, dispatch_step, draw_steps
from .library import Counts, Ids
from .rank import Rank
from .report import Section
from .solver import Cost, Placement, Search
from .stock_report import STOCK, Batch

MODEL = replace(
    MODELS["qwen3-235b"], ranks=8, slots_per_rank=20, tokens_per_rank=(1, 4, 16, 64, 256, 4096)
)
LAUNCHES_IN_GRAPH = 32
LAUNCH_REPLAYS = 5


def run(device: Device, data: Path, deadline: float) -> Iterator[Section]:
    experiment = Experiment(device, MODEL, data)
    model, random = experiment.model, experiment.random
    by_size: dict[int, list[Batch]] = {tokens: [] for tokens in model.tokens_per_rank}
    for totals, placement, step in experiment.layers(deadline):
        dispatches, launch_us, searched = {}, {}, {}
        for tokens in by_size:
            history, ids = draw_steps(totals, tokens, step, random)
            dispatches[tokens], launch_us[tokens], searched[tokens] = route(
                device, experiment.cost(ids), placement, history, ids
            )
        for tokens, experts_us in experiment.time_us(dispatches).items():
            by_size[tokens].append(Batch(experts_us, launch_us[tokens], searched[tokens]))
        yield experiment.section(
            f"The measured gain over the stock engine: {model.name}",
            stock_report.targets(by_size),
            {"A layer's measured makespan, and its gain over `stock`": stock_report.rows(by_size)},
            "All ranks hold the same tokens. `stock` has the experts in order, with no replicas,",
            "so a gain includes the placement's. Net figures add tempod's launch, as measured on",
            "the same batch with a warm cache. tempod chose which batches were searched.",
        )


def route(
    device: Device, cost: Cost, placement: Placement, history: Counts, ids: Ids
) -> tuple[dict[str, Counts], dict[str, float], bool]:
    """By policy, the tokens in each slot and the launch's time; and whether same-step searched."""
    # In the stock engine, an expert's number is its slot's.
    dispatches, launch_us = {STOCK: solver.count(ids, placement.experts)}, {STOCK: 0.0}
    plan = solver.plan_after("same-step", cost, placement, history)
    search = None if plan.rounds is None else Search(cost, plan.rounds)
    for policy, shares, same_step in (
        ("uniform", placement.uniform_shares(), False),
        ("tables", plan.shares, False),
        ("same-step", plan.shares, True),
    ):
        with closing(Rank(device, [placement], same_step)) as rank:
            rank.set_tables(0, shares[None], search if same_step else None)
            dispatches[policy] = dispatch_step(device, rank, placement, ids, len(history), policy)
            launch_us[policy] = time_launch(device, rank, ids)
    if search is not None:
        solver.require_plan(
            dispatches["same-step"],
            solver.search_batch(search, placement, plan.shares, dispatches[STOCK])[0],
        )
    return dispatches, launch_us, search is not None


def time_launch(device: Device, rank: Rank, ids: Ids) -> float:
    on_device = torch.from_numpy(ids).to(device.kind)
    slots = torch.empty_like(on_device)

    def launch_all() -> None:
        for _ in range(LAUNCHES_IN_GRAPH):
            rank.route(0, on_device, slots)

    rank.begin_step(0)
    graph = device.capture(launch_all)
    times = [device.time_us(graph, graph) for _ in range(LAUNCH_REPLAYS)]
    rank.end_step()
    return median(times) / LAUNCHES_IN_GRAPH
