"""`make gpu-check`: its stages, its skip, and a whole run on the CPU twin."""

import json
import os
import sys
import time

import numpy as np
import pytest
import support
from gpu import stock_report
from gpu.catalog import BENCHMARKS, make_stages
from gpu.gain_report import POLICIES
from gpu.library import library_path
from gpu.stages import DEADLINE, Stage, run_stages
from support import ROOT


def run(*command, **variables):
    python_path = f"{ROOT / 'tests/bench'}:{support.environment()['PYTHONPATH']}"
    return support.run(command, ROOT, PYTHONPATH=python_path, **variables)


def test_a_slow_or_failing_stage_leaves_the_others_their_time(tmp_path):
    late, log = tmp_path / "late", tmp_path / "log"
    stages = [
        Stage("slow", ["sh", "-c", '(sleep 1; touch "$0") & wait', str(late)], 1),
        Stage("wrong", ["sh", "-c", "echo the cause; exit 3"], 15, skipped_by="not here"),
        Stage("unfit", ["sh", "-c", "echo not here; echo bye; exit 1"], 15, skipped_by="not here"),
        Stage("absent", [str(tmp_path / "absent")], 30),
        Stage("good", ["echo", DEADLINE], 39),
    ]
    slow, wrong, unfit, absent, good = run_stages(stages, 20, log)
    assert slow.result == "FAILED: stopped at its time limit"
    assert slow.limit_seconds == pytest.approx(0.2, abs=0.01)
    assert wrong.result == "FAILED with status 3: the cause"
    assert (unfit.result, unfit.failed, wrong.failed) == ("SKIPPED: not here", False, True)
    assert absent.result.startswith("FAILED to start")
    assert good.passed
    assert good.limit_seconds > 10
    assert 0 < float(log.read_text().split()[-1]) - time.time() < good.limit_seconds
    time.sleep(1)
    assert not late.exists()


def test_without_a_gpu_it_says_so_in_one_line(tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nexit 6\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    result = run("scripts/gpu-check", tmp_path / "build", "cuda", "none", "none", PATH=path)
    assert result.returncode == 0
    assert result.stdout.startswith("SKIPPED: no GPU")
    assert result.stdout.count("\n") == 1
    assert not (tmp_path / "build").exists()


def test_the_tests_come_before_the_benchmarks(tmp_path):
    names = [stage.name for stage in make_stages("cuda", tmp_path, tmp_path, tmp_path)]
    assert (names[0], names[-len(BENCHMARKS) :]) == ("gpu_test", list(BENCHMARKS))


@pytest.mark.parametrize(
    ("only", "targets"),
    [
        ("", "gpu_test nccl_test tempod_client tempod_bench"),
        ("racecheck memcheck", "gpu_test"),
        ("over-stock nccl_test", "nccl_test tempod_bench"),
    ],
)
def test_only_what_the_chosen_stages_need_is_built(only, targets):
    result = run(sys.executable, "-m", "gpu.catalog", "--device=cuda", "--only", only)
    assert result.stdout == f"{targets}\n"


def test_an_unknown_stage_is_refused_with_the_known_ones(tmp_path):
    result = run("scripts/gpu-check", tmp_path / "build", "cpu", "none", "none", "step kernal")
    assert (result.returncode, (tmp_path / "build").exists()) == (1, False)
    known = " ".join(["gpu_test", *BENCHMARKS])
    assert result.stderr == f'gpu-check: no stage is named "kernal"; ONLY takes: {known}\n'


def test_gpu_data_copies_nothing_if_a_file_is_bad(tmp_path):
    good, bad, data = tmp_path / "good.json", tmp_path / "bad.json", tmp_path / "data"
    good.write_text('{"logical_count": [[1, 2]]}')
    bad.write_text("{}")
    result = run(sys.executable, "-m", "gpu.routing_data", data, good, bad)
    assert (result.returncode, data.exists()) == (1, False)
    assert result.stderr == f'gpu-data: {bad}: it has no "logical_count"\n'


def test_every_benchmark_runs_on_the_cpu_twin(tmp_path):
    counts, data, figures = tmp_path / "counts.json", tmp_path / "data", tmp_path / "figures"
    totals = np.random.default_rng(0).lognormal(5, 0.7, (3, 256)).round()
    counts.write_text(json.dumps({"logical_count": totals.tolist()}))
    assert run(sys.executable, "-m", "gpu.routing_data", data, counts).returncode == 0

    options = {"build": library_path().parents[1], "data": data, "figures": figures, "seconds": 900}
    options["only"] = " ".join(BENCHMARKS)
    flags = [f"--{name}={value}" for name, value in options.items()]
    result = run(sys.executable, "-m", "gpu.check", "--device=cpu", *flags)
    assert result.returncode == 0, result.stdout + result.stderr

    record = json.loads((figures / "figures.json").read_text())
    assert (record["on_gpu"], record["machine"]["device"]) == (False, "CPU twin")
    assert [stage["name"] for stage in record["stages"]] == list(BENCHMARKS)
    assert {target["met"] for each in record["benchmarks"] for target in each["targets"]} == {None}
    kernel, same_step, step, stock, deepseek, qwen = record["benchmarks"]
    for rows in kernel["tables"].values():
        assert len({(row["experts"], row["picks"], row["tokens"]) for row in rows}) == 8
        assert all(row[name] > 0 for row in rows for name in ("tempod", "tempod-slots", "vllm"))
    for rows in same_step["tables"].values():
        assert [row["rounds"] for row in rows] == 2 * [0, 0, 4, 8, 16]
        assert all(row["taken"] <= row["rounds"] for row in rows)
        assert all(row["same-step"] > 0 and row["same-step, modelled"] > 0 for row in rows)
    (rows,) = stock["tables"].values()
    assert [row["policy"] for row in rows] == 2 * list(stock_report.POLICIES)
    assert all((row["net gain %"] < row["gain %"]) == (row["policy"] != "stock") for row in rows)
    assert len(step["targets"]) == 3
    assert deepseek["workload"].startswith("real totals from counts.json;")
    assert "the first 128 of their 256 experts" in qwen["workload"]
    for benchmark in (deepseek, qwen):
        (rows,) = benchmark["tables"].values()
        assert [row["policy"] for row in rows] == 2 * list(POLICIES)
        assert all(row["measured µs"] > 0 and row["modelled µs"] > 0 for row in rows)
    page = (figures / "figures.md").read_text(encoding="utf-8")
    assert "no GPU figures" in page
    assert page.count("All-to-all time is not in these figures.") == 2
