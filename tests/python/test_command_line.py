"""python -m tempod.calibrate"""

import json
import math
import sys
import time
from types import SimpleNamespace

import planted
import pytest
from support import CALIBRATE, TOY, read_rows, refusal, run

from tempod.calibrate import sweep, timer
from tempod.calibrate.calibration import run_calibration
from tempod.calibrate.deployment import Deployment, slots_per_rank
from tempod.calibrate.errors import CalibrationError
from tempod.calibrate.grid import grid
from tempod.calibrate.shape import LAYOUTS, Shape

POINTS = grid(LAYOUTS, 8, 512)


def points_in(path):
    return [(r["layout"], int(r["active_experts"]), int(r["tokens"])) for r in read_rows(path)]


@pytest.fixture
def calibrate(monkeypatch, tmp_path):
    monkeypatch.setattr(timer, "time", time)  # Puts back the clock that the kernel replaces.

    def call(kernel, layout=None, deadline=math.inf):
        run_calibration(
            Shape(128, 64, "bf16"),
            Deployment(slots_per_rank=9),
            kernel=kernel,
            device="cpu",
            layout=layout,
            max_experts=8,
            max_tokens=512,
            output=tmp_path / "t.csv",
            deadline=deadline,
        )
        return points_in(tmp_path / "t.csv")

    return call


def test_torch_is_timed_and_what_ran_is_recorded(tmp_path):
    done = run([*CALIBRATE, *TOY, "--max-experts", 2, "--max-tokens", 4, "--output", "t"], tmp_path)
    assert done.returncode == 0, done.stderr
    assert "no masked layout" in done.stderr
    assert points_in(tmp_path / "t") == grid(["contiguous"], 2, 4)
    setup = json.loads((tmp_path / "t.setup").read_text())
    assert setup.pop("software").startswith("torch 2.")
    assert setup.pop("deployment") == "8 ranks of 2 slots, top-8"
    assert setup == dict(version=1, gpu="cpu", kernel="torch", dtype="bf16", hidden=128, ffn=64)


@pytest.mark.parametrize("slow_from", [0, 0.1, 0.45, 1, 2.3, 5])
def test_every_row_holds_the_planted_cost_despite_a_slow_period(
    monkeypatch, calibrate, tmp_path, slow_from
):
    monkeypatch.setattr(planted.clock, "now", 0.0)
    monkeypatch.setattr(planted.clock, "slow_period", (slow_from, slow_from + 0.5))
    monkeypatch.setattr("os.fsync", lambda _: None)
    assert calibrate("planted:prepare") == POINTS
    assert planted.clock.now > slow_from
    for point, row in zip(POINTS, read_rows(tmp_path / "t.csv"), strict=True):
        wanted = planted.cost_us(point.layout, point.tokens_by_slot())
        assert float(row["time_us"]) == pytest.approx(wanted, abs=1e-3)


def test_the_budget_cuts_a_run_short_and_the_next_completes_it(monkeypatch, calibrate, capsys):
    ticks = iter(range(1000))
    monkeypatch.setattr(sweep, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    with pytest.raises(CalibrationError, match="nothing was timed"):
        calibrate("planted:prepare", deadline=0)
    assert calibrate("planted:prepare", deadline=3) == POINTS[:32]
    assert f"time ran out with {len(POINTS) - 32} points left" in capsys.readouterr().err
    assert calibrate("planted:prepare") == POINTS
    assert "32 of them from before" in capsys.readouterr().err


def test_a_rank_is_timed_with_its_idle_slots(calibrate):
    planted.prepared.clear()
    calibrate("planted:decode_only")
    batches = [(tokens, expected) for *_, tokens, expected, _ in planted.prepared[1:]]
    assert {len(tokens) for tokens, _ in batches} == {9}
    assert ([16, 16, 0, 0, 0, 0, 0, 0, 0], 4) in batches


def test_a_ranks_slots_follow_the_flags_and_the_model():
    assert slots_per_rank(8, None, 256) == 36
    assert slots_per_rank(64, None, 256) == 5
    assert slots_per_rank(32, 320, 256) == 10
    assert slots_per_rank(8, None, None) is None
    for slots in (300, 128):
        with pytest.raises(CalibrationError, match=f"--slots is {slots}; it must"):
            slots_per_rank(8, slots, 256)


def test_points_that_do_not_fit_in_memory_are_skipped(calibrate, capsys):
    fitting = [point for point in POINTS if point.tokens <= 1000]
    assert calibrate("planted:small_memory") == fitting
    assert f"{len(POINTS) - len(fitting)} points do not fit" in capsys.readouterr().err


def test_only_the_layouts_that_a_kernel_has_are_timed(calibrate):
    with pytest.raises(CalibrationError, match="has no contiguous layout"):
        calibrate("planted:decode_only", layout="contiguous")
    assert calibrate("planted:decode_only") == grid(["masked"], 8, 512)


def test_without_a_gpu_it_points_to_the_estimate(tmp_path):
    done = run([*CALIBRATE, *TOY[:-2], "--output", "t"], tmp_path, CUDA_VISIBLE_DEVICES="")
    assert "sees no GPU" in refusal(done) and "tempoctl profile" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_without_torch_it_says_so_and_still_gives_help(tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('no torch', name='torch')")
    done = run([*CALIBRATE, *TOY, "--output", "t"], tmp_path)
    assert f"{sys.executable} has no torch" in refusal(done)
    assert "Example:" in run([*CALIBRATE, "--help"], tmp_path).stdout


@pytest.mark.parametrize(("output", "message"), [(".", "not a plain file"), ("a/b", "folder a")])
def test_a_bad_output_is_refused(tmp_path, output, message):
    assert message in refusal(run([*CALIBRATE, *TOY, "--output", output], tmp_path))


@pytest.mark.parametrize("flag", [["--hidden", "0"], ["--seconds", "-1"], ["--dtype", "fp7"]])
def test_a_bad_flag_is_named(tmp_path, flag):
    done = run([*CALIBRATE, *TOY, "--output", "t", *flag], tmp_path)
    assert done.returncode == 2 and f"argument {flag[0]}" in done.stderr
