"""Keeps running `tempoctl place`, on a thread of rank 0, and publishes each result."""

import atexit
import json
import os
import subprocess
import tempfile
import threading
from pathlib import Path

from tempod.errors import TempodError
from tempod.plugins.engine import Engine
from tempod.plugins.feed import PlacementFeed
from tempod.plugins.settings import Settings

_PERIOD_S = 60.0
_RETRY_S = 10.0
_TIMEOUT_S = 300.0
_CORES = 2


def place_command(settings: Settings, engine: Engine, nodes: int) -> list[str]:
    tempoctl = os.getenv("TEMPOCTL") or str(Path(__file__).parents[1] / "bin/tempoctl")
    command = [tempoctl, "place", "--json", "--group", settings.group + engine.name_suffix]
    if settings.max_moves is not None:
        command += ["--max-moves", str(settings.max_moves)]
    # Groups that the nodes cannot share evenly are refused by tempoctl, and ignored by EPLB.
    if engine.expert_groups > 1 and engine.expert_groups % nodes == 0:
        command += ["--groups", str(engine.expert_groups)]
    return command


class Placer:
    def __init__(self, command: list[str], feed: PlacementFeed) -> None:
        # The engine's own threads come first. Priority alone would not stop a search on all cores
        # from using up a container's CPU quota, which stalls the engine too.
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-_CORES:]))
        self._command = ["taskset", "--cpu-list", cores, "nice", "-n", "19", *command]
        self._feed = feed
        self._stopped = threading.Event()
        self._lock = threading.Lock()  # once stopped, nothing more is started or published
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)
        threading.Thread(target=self._run, name="tempod-place", daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
            if self._process is not None:
                self._process.kill()

    def _run(self) -> None:
        pause = 0.0
        while not self._stopped.wait(pause):
            try:
                rows = self._place()
                with self._lock:
                    if not self._stopped.is_set():
                        self._feed.publish(rows)
                pause = _PERIOD_S
            except Exception as error:  # a stale placement must not stay published
                with self._lock:
                    if not self._stopped.is_set():
                        self._feed.withdraw(str(error))
                pause = _RETRY_S

    def _place(self) -> object:
        with tempfile.TemporaryDirectory(prefix="tempod-place-") as folder:
            output = Path(folder, "placement.json")
            with self._lock:
                if self._stopped.is_set():
                    return None
                process = self._process = subprocess.Popen(
                    [*self._command, "--output", str(output)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                )
            with process:
                try:
                    _, errors = process.communicate(timeout=_TIMEOUT_S)
                except subprocess.TimeoutExpired:
                    process.kill()
                    raise TempodError(f"tempoctl place took over {_TIMEOUT_S:g} s") from None
            if process.returncode != 0:
                said = " ".join(errors.decode(errors="replace").split())
                raise TempodError(said or f"tempoctl place ended with {process.returncode}")
            return json.loads(output.read_bytes())["physical_to_logical_map"]
