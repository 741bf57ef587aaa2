"""The measured gain: its data, its tables and its arithmetic."""

import json
from types import SimpleNamespace

import numpy as np
import planted
import pytest
from gpu import experts, gain_bench, gain_report, solver, stock_bench, stock_report
from gpu.device import Cpu
from gpu.errors import BenchError
from gpu.gain_report import POLICIES, Makespans
from gpu.routing_data import load_statistics, read_totals
from gpu.solver import Cost, Placement

from tempod.calibrate import timer
from tempod.calibrate.deployment import Deployment
from tempod.calibrate.errors import CalibrationError
from tempod.calibrate.shape import Shape


def test_without_files_the_workload_is_synthetic(tmp_path):
    statistics = load_statistics(tmp_path / "absent", 128)
    assert statistics.description.startswith("synthetic")
    assert statistics.totals.shape == (58, 128)


def test_the_nearest_files_are_used_and_any_adaptation_is_named(tmp_path):
    steps = [[[0] * 8, [1, 2, 3, 4, 5, 6, 7, 8]]] * 2
    (tmp_path / "wide.json").write_text(json.dumps({"logical_count": steps}))
    np.save(tmp_path / "narrow.npy", np.array([[[0, 0], [0, 1]], [[0, 0], [1, -1]]], np.int16))

    exact, cut, repeated = (load_statistics(tmp_path, experts) for experts in (8, 6, 3))
    assert exact.description == "real totals from wide.json"
    assert exact.totals.tolist() == [[2, 4, 6, 8, 10, 12, 14, 16]]
    assert "the first 6 of their 8 experts" in cut.description
    assert cut.totals.tolist() == [[2, 4, 6, 8, 10, 12]]
    assert "repeating their 2 experts to make 3" in repeated.description
    assert repeated.totals.tolist() == [[1, 2, 1]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[1]", 'no "logical_count"'),
        ("a.json", "{", "Expecting"),
        ("a.json", '{"logical_count": [1, 2]}', "must be"),
        ("a.json", '{"logical_count": [[1, 2], [3]]}', "inhomogeneous"),
        ("a.json", '{"logical_count": [[1, -2]]}', "negative"),
        ("a.json", '{"logical_count": [[0, 0]]}', "no layer has any picks"),
        ("a.npy", "not an array", "magic"),
        ("a.pt", "", "give logical_count"),
    ],
)
def test_bad_data_is_refused_by_name(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(BenchError, match=f"{name}: .*{message}"):
        read_totals(tmp_path / name)


def test_without_an_fp8_kernel_the_experts_run_in_bf16_and_the_report_says_so():
    pipeline, [caveat] = gain_bench.open_experts(Shape(16, 16, "fp8"), Cpu(), Deployment())
    assert pipeline.shape == Shape(16, 16, "bf16")
    assert caveat.startswith("**In bf16, because fp8 failed**: on a CPU")
    assert gain_bench.open_experts(pipeline.shape, Cpu(), Deployment())[1] == []


def test_the_report_says_when_the_kernel_is_not_the_engines(monkeypatch):
    def open_pipeline(kernel, *_):
        if kernel != "torch":
            raise CalibrationError(f"no {kernel}")
        return kernel

    monkeypatch.setattr(gain_bench, "open_pipeline", open_pipeline)
    gpu = SimpleNamespace(is_gpu=True, kind="cuda")
    opened = gain_bench.open_experts(Shape(16, 16, "fp8"), gpu, Deployment())
    assert opened == ("torch", ["**Not the engine's kernel**: no auto."])


def test_policies_route_as_the_papers_worked_example_says():
    placement = Placement(2, 7, np.tile(np.arange(7, dtype=np.int32), 2))
    cost = Cost(b=15, beta=0.1)
    counts = np.array([600] + [30] * 6, np.uint32)
    ids = np.repeat(np.arange(7, dtype=np.int32), counts)[:, None]
    history = np.tile(counts, (solver.warm_up_steps(), 1))

    dispatches = gain_bench.route(Cpu(), cost, placement, history, ids)
    makespans = {p: solver.makespan_us(cost, placement, each) for p, each in dispatches.items()}
    assert all(
        each.reshape(2, 7).sum(0).tolist() == counts.tolist() for each in dispatches.values()
    )
    assert makespans["uniform"] == pytest.approx(105)
    assert round(makespans["metro"]) in (66, 69)  # the hot expert with two others, or three
    assert makespans["tempo"] == pytest.approx(60)


def test_a_table_knows_nothing_of_the_steps_since_its_refresh():
    placement = Placement(2, 3, np.array([0, 1, 0, 2], np.int32))
    steps = solver.warm_up_steps()
    history = np.array([[100, 80, 0]] * steps + [[100, 0, 800]] * 8, np.uint32)

    def first_share(steps):
        return solver.plan_after("token-lp", Cost(beta=1), placement, history[:steps]).shares[0]

    assert first_share(steps) == first_share(steps + 7) == pytest.approx(0.1, abs=0.01)
    assert first_share(steps + 8) == 1


def plant(monkeypatch, true_us, slow_from):
    """A device and a pipeline on a planted clock, with one slow period."""
    clock = planted.Clock()
    clock.slow_period = (slow_from, slow_from + timer.SLOW_PERIOD_S)

    def measure(load):
        taken = clock.work(true_us(load))
        clock.sleep(0.01)
        return taken

    monkeypatch.setattr(timer, "time", clock)
    monkeypatch.setattr(experts, "time_us", lambda _, layout, load, hint=None: measure(load))
    pipeline = SimpleNamespace(prepare=lambda _, load, expected_tokens: lambda: measure(load))
    return SimpleNamespace(time_us=lambda run, before: run(), flush_cache=None), pipeline


@pytest.mark.parametrize("slow_from", np.arange(0, 3, 0.25))
def test_the_slowest_rank_is_found_despite_a_slow_period(monkeypatch, slow_from):
    device, pipeline = plant(monkeypatch, sum, slow_from)
    # All ranks are within 10% of each other, so a slowed one would pass for the slowest.
    random = np.random.default_rng(0)
    dispatches = {policy: random.integers(1000, 1100, 32 * 2) for policy in POLICIES}
    makespans = {policy: each.reshape(32, 2).sum(1).max() for policy, each in dispatches.items()}
    assert experts.time_dispatches(device, pipeline, 32, dispatches) == makespans


def test_calibration_recovers_the_cost_of_each_tile(monkeypatch):
    def true_us(load):
        tile, b2 = (64, 6) if sum(load) <= 128 * len(load) else (256, 24)
        active, tiles = np.count_nonzero(load), sum(-(-count // tile) for count in load)
        return 20 + 15 * active + b2 * (tiles - active)

    _, pipeline = plant(monkeypatch, true_us, slow_from=0.3)
    fits = experts.calibrate(pipeline, slots_per_rank=10, max_tokens=2048)
    for phase, tile, b2 in [("decode", 64, 6), ("prefill", 256, 24)]:
        cost = fits[phase].cost
        assert fits[phase].mean_error < 0.01
        assert (cost.b, cost.tile, cost.b2) == pytest.approx((15, tile, b2), rel=0.02)
        assert (cost.c2, cost.gamma) == (0, 0)


@pytest.mark.parametrize(
    ("measured_us", "modelled_us", "verdicts"),
    [(180, 185, [True, True]), (180, 173, [False, True]), (192, 192, [True, False])],
)
def test_gain_verdicts(measured_us, modelled_us, verdicts):
    others = dict.fromkeys(POLICIES, 200.0) | {"metro": 190.0}
    by_size = {8: [Makespans(others | {"tempo": measured_us}, others | {"tempo": modelled_us})]}
    assert [target.met for target in gain_report.targets(by_size)] == verdicts
    assert gain_report.rows(by_size)[-1]["measured gain %"] == (200 - measured_us) / 2


@pytest.mark.parametrize(("b", "searched"), [(50, True), (0.001, False)])
def test_same_step_searches_where_it_pays_and_then_beats_the_table(b, searched):
    placement = Placement(2, 8, np.tile(np.arange(8, dtype=np.int32), 2))
    cost, random = Cost(b=b, beta=b / 1000), np.random.default_rng(0)
    picks = [random.permutation(8)[:4] for _ in range(solver.warm_up_steps())]
    history = np.stack([solver.count(each, 8) for each in picks])
    table = solver.plan_after("same-step", cost, placement, history).shares
    # Four experts that the table sends mostly to the first rank.
    ids = np.argsort(-table[:8])[None, :4].astype(np.int32)

    dispatches, launch_us, did = stock_bench.route(Cpu(), cost, placement, history, ids)
    assert did == searched
    assert dispatches["stock"].tolist() == solver.count(ids, 8).tolist()
    assert [us > 0 for us in launch_us.values()] == [False, True, True, True]
    if searched:
        assert solver.makespan_us(cost, placement, dispatches["same-step"]) == 2 * b
        assert solver.makespan_us(cost, placement, dispatches["tables"]) > 2 * b
    else:
        assert dispatches["same-step"].tolist() == dispatches["tables"].tolist()


@pytest.mark.parametrize(
    ("tokens", "experts_us", "verdicts"),
    [(64, 90, [True, True]), (64, 97, [False, False]), (256, 97, [True, False])],
)
def test_verdicts_over_stock_count_the_launch(tokens, experts_us, verdicts):
    def batches(same_step_us):
        times = {"stock": 100, "uniform": 110, "tables": 96, "same-step": same_step_us}
        return [stock_report.Batch(times, dict(zip(times, (0, 2, 2, 4), strict=True)), True)]

    by_size = {16: batches(80), tokens: batches(experts_us)}
    assert [target.met for target in stock_report.targets(by_size)] == verdicts
    last = stock_report.rows(by_size)[-1]
    assert (last["gain %"], last["net gain %"]) == (100 - experts_us, 96 - experts_us)
