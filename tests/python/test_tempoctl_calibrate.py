"""tempoctl calibrate, from a config.json to a profile, on the CPU back end."""

import json
import shutil
import sys
from xml.etree import ElementTree

import planted
import pytest
from support import ROOT, read_rows, refusal, run

from tempod.calibrate.grid import grid
from tempod.calibrate.shape import LAYOUTS

MODEL = {
    "hidden_size": 128,
    "moe_intermediate_size": 64,
    "num_experts": 8,
    "num_experts_per_tok": 2,
    "num_hidden_layers": 2,
    "torch_dtype": "bfloat16",
}
PYTHON = ["--python", sys.executable]
TINY = ["--max-experts=2", "--max-tokens=4"]


@pytest.fixture
def calibrate(tempoctl, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(MODEL))

    def call(*flags, program=tempoctl, **variables):
        # A Ctrl-C must not reach pytest, nor be ignored because pytest runs in the background.
        apart = ["setsid", "env", "--default-signal=INT"]
        command = [*apart, program, "calibrate", "--model=config.json", "--device=cpu", *flags]
        return run(command, tmp_path, with_package=False, **variables)

    return call


def test_torch_is_timed_and_fitted(calibrate, tmp_path):
    done = calibrate(*PYTHON, *TINY, "--link-gigabytes-per-s=50")
    assert done.returncode == 0, done.stderr
    assert "profile (measured)" in done.stdout
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert profile["hardware"] == dict(gpu="cpu", dtype="bf16", kernel="torch", hidden=128, ffn=64)
    assert profile["costs"][0]["cost"]["gamma"] == pytest.approx(128 * 4 / 50e3)
    assert ElementTree.parse(tmp_path / "profile.svg").getroot().tag.endswith("svg")


def test_after_ctrl_c_it_resumes_and_finds_the_planted_costs(calibrate, tmp_path):
    flags = [*PYTHON, "--kernel=planted:prepare", "--max-tokens=4096", "--output=p.json", "--json"]
    flags += ["--ranks=2", "--slots=16"]
    # Two calls are the kernel's checks, and 32 the first block of points.
    stopped = calibrate(*flags, PLANTED_CTRL_C_AT="40")
    assert stopped.returncode == 130 and "the same command resumes" in stopped.stderr
    assert len(read_rows(tmp_path / "p.csv")) == 16
    assert not (tmp_path / "p.json").exists()

    done = calibrate(*flags)
    assert "2 ranks of 8 slots, top-2" in done.stderr
    assert "16 of them from before" in done.stderr
    assert len(read_rows(tmp_path / "p.csv")) == len(grid(LAYOUTS, 8, 4096))
    report = json.loads(done.stdout)
    assert report["warnings"] == []
    assert report["profile"] == json.loads((tmp_path / "p.json").read_text())
    for layout, entry in zip(LAYOUTS, report["profile"]["costs"], strict=True):
        assert entry["cost"] == pytest.approx({**planted.COSTS[layout], "c2": 0, "gamma": 0})


@pytest.mark.parametrize("place", [".", "share/tempod/python/tempod"], ids=["wheel", "prefix"])
def test_once_installed_it_finds_its_package_and_its_python(calibrate, tempoctl, tmp_path, place):
    (tmp_path / "prefix/bin").mkdir(parents=True)
    program = shutil.copy(tempoctl, tmp_path / "prefix/bin")
    assert "Python package is not in" in refusal(calibrate(program=program))

    shutil.copytree(ROOT / "client/python/tempod", tmp_path / "prefix" / place, dirs_exist_ok=True)
    (tmp_path / "tempod.py").write_text("raise SystemExit('another tempod was imported')")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho a line of log\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    done = calibrate(*TINY, "--json", program=program, TEMPOD_PYTHON=str(python))
    assert done.returncode == 0, done.stderr
    assert "a line of log" in done.stderr
    assert json.loads(done.stdout)["profile"]["origin"] == "measured"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--python=./absent", "cannot run ./absent"),
        ("--output=config.json", "would destroy"),
        ("--output=timings.csv", "name a .json file"),
        ("--traffic=absent.csv", "absent.csv"),
        ("--prefill-from=100", "power of two"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_timed(calibrate, tmp_path, flag, message):
    assert message in refusal(calibrate(flag))
    assert [path.name for path in tmp_path.iterdir()] == ["config.json"]
