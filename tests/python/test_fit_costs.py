"""scripts/fit_costs, which makes the costs that tempod ships."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)?(?![\w.])")


def fit_costs(*arguments):
    command = [sys.executable, ROOT / "scripts/fit_costs/fit_costs.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.skipif("TEMPOD_TEST_DATA" not in os.environ, reason="it needs the real timings")
def test_the_shipped_costs_are_what_it_writes_and_meet_their_targets(tmp_path):
    done = fit_costs(os.environ["TEMPOD_TEST_DATA"], "--output", tmp_path / "costs.cc")
    assert done.returncode == 0, done.stdout + done.stderr
    written = (tmp_path / "costs.cc").read_text()
    shipped = (ROOT / "daemon/model/fitted_costs.cc").read_text()
    assert NUMBER.sub("", written) == NUMBER.sub("", shipped)
    # Another BLAS may round the last digit the other way.
    wanted = [float(number) for number in NUMBER.findall(shipped)]
    assert [float(number) for number in NUMBER.findall(written)] == pytest.approx(wanted, rel=0.02)


def test_a_folder_without_the_timings_is_refused(tmp_path):
    done = fit_costs(tmp_path, "--output", tmp_path / "costs.cc")
    assert done.returncode == 2
    assert "timings-nvidia.csv" in done.stderr
    assert not (tmp_path / "costs.cc").exists()
