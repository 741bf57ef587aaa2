import csv
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PATIENCE_S = 180
CALIBRATE = [sys.executable, "-m", "tempod.calibrate"]
TOY = ["--hidden", "128", "--ffn", "64", "--dtype", "bf16", "--device", "cpu"]


def environment(with_package=True, **more):
    package = [ROOT / "client/python"] if with_package else []
    paths = [HERE, ROOT / "tests/support", *package, os.getenv("PYTHONPATH")]
    python_path = os.pathsep.join(str(path) for path in paths if path)
    return {**os.environ, "PYTHONPATH": python_path, "OMP_NUM_THREADS": "1", **more}


def run(arguments, cwd=None, **variables):
    return subprocess.run(
        [str(argument) for argument in arguments],
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def refusal(finished):
    """The one line that a failed command printed."""
    assert finished.returncode == 1, finished.stderr
    assert finished.stdout == ""
    [line] = finished.stderr.splitlines()
    return line
