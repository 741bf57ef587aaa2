"""The programs that the check starts: the user's engine, and a tempod of its own."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_GRACE_S = 30


class CheckError(Exception):
    """The check could not be carried out."""


@contextlib.contextmanager
def running(
    command: list[str],
    variables: dict[str, str],
    log: Path,
    ready: Callable[[], bool],
    wait_s: float,
) -> Iterator[None]:
    """Enters once `ready()`, and leaves none of the command's processes behind."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + wait_s
        while not ready():
            if process.poll() is not None:
                raise CheckError(
                    f"the launch ended with {process.returncode} while starting; see {log}"
                )
            if time.monotonic() > deadline:
                raise CheckError(f"no answer in {wait_s:g} s; check the URL, and see {log}")
            time.sleep(0.1)
        yield
    finally:
        _stop_group(process)


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    # The workers hold the GPUs' memory, which the next launch needs, so wait for them too.
    with contextlib.suppress(ProcessLookupError):
        for number in (signal.SIGTERM, signal.SIGKILL):
            os.killpg(process.pid, number)
            deadline = time.monotonic() + _GRACE_S
            while time.monotonic() < deadline:
                process.poll()
                os.killpg(process.pid, 0)
                time.sleep(0.05)
    process.wait()


class Tempoctl:
    def __init__(self, socket: str) -> None:
        self._socket = socket

    def ask(self, *command: str) -> Any:
        arguments = ["tempoctl", *command, "--json", "--socket", self._socket]
        finished = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if finished.returncode != 0:
            raise CheckError(finished.stderr.strip())
        return json.loads(finished.stdout)

    def answers(self) -> bool:
        with contextlib.suppress(CheckError):
            return bool(self.ask("status"))
        return False
