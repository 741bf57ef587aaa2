"""A tempod child process on a socket of its own, for tests and benchmarks."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from waiting import TIMEOUT_S, eventually


class LocalDaemon:
    """It can be stopped and started again. Use contextlib.closing to leave none behind."""

    def __init__(self, programs: Path, socket: Path) -> None:
        """`programs` is the folder of tempod and tempoctl. Nothing is started yet."""
        self.programs, self.socket = programs, socket
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process is not None, "tempod was never started"
        return self._process

    @property
    def pid(self) -> int:
        return self.process.pid

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, *flags: object, command: Sequence[object] = ()) -> None:
        """Returns once tempod answers. `command` runs another tempod, or this one in a wrapper."""
        words = [*(command or [self.programs / "tempod"]), "--socket", self.socket, *flags]
        self._process = subprocess.Popen([str(word) for word in words])
        try:
            eventually(self._answers)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Requires a clean exit."""
        self.process.terminate()
        assert self.process.wait(TIMEOUT_S) == 0

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        if self.is_running():
            self.kill()

    def tempoctl(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        words = map(str, [self.programs / "tempoctl", *arguments, "--socket", self.socket])
        return subprocess.run(list(words), capture_output=True, text=True, timeout=TIMEOUT_S)

    def ask(self, *arguments: object) -> Any:
        """The JSON output of a tempoctl command that must succeed."""
        finished = self.tempoctl(*arguments, "--json")
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    def _answers(self) -> bool:
        assert self.is_running(), f"tempod ended with {self.process.returncode} while starting"
        return self.tempoctl("status").returncode == 0
