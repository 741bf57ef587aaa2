"""Where the checkout and its build are, and how to run a command that must succeed."""

import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEMPOD_BUILD", ROOT / "build")).resolve()


def output_of(*command: object, timeout: float = 600, **options: Any) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, f"{done.returncode}: {done.stdout}{done.stderr}"
    return str(done.stdout)
