import os
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
V1 = HERE / "v1"
BUILD = Path(os.getenv("TEMPOD_BUILD", ROOT / "build")).resolve()
LIBRARY = BUILD / "lib/libtempod.so.1"
PATIENCE_S = 60


def eventually(condition):
    """Its first true value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)
    return value


def output_of(*arguments, **options):
    finished = subprocess.run(
        list(map(str, arguments)), capture_output=True, timeout=PATIENCE_S, check=False, **options
    )
    assert finished.returncode == 0, finished.stderr.decode()
    return finished.stdout


def recorded_bytes(name):
    data = bytearray()
    for line in (V1 / name).read_text().splitlines():
        offset, digits = line.split(":")
        data += bytes(int(offset) - len(data)) + bytes.fromhex(digits)
    return bytes(data)


def recorded_messages(name):
    return [bytes.fromhex(line) for line in (V1 / name).read_text().splitlines()]
