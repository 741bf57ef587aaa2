"""Runs commands in turn within one time budget, so that none can cost the others their figures."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

# In a command, it stands for the Unix time by which the command should end by itself.
DEADLINE = "{deadline}"
GRACE_SHARE = 0.05
# A process that is stuck in the driver outlives even SIGKILL.
KILL_SECONDS = 3


@dataclass(frozen=True)
class Stage:
    name: str
    command: Sequence[str]
    weight: float  # its claim on the time that is left
    target: str = ""  # what must be built for it
    skipped_by: str | None = None  # in a failure's output, it means that this machine cannot run it


@dataclass(frozen=True)
class Outcome:
    name: str
    result: str
    seconds: float
    limit_seconds: float

    @property
    def passed(self) -> bool:
        return self.result == "passed"

    @property
    def failed(self) -> bool:
        return self.result.startswith("FAILED")


def run_stages(stages: Sequence[Stage], seconds: float, log: Path) -> Iterator[Outcome]:
    """What a stage leaves of its time goes to the later ones."""
    end = time.monotonic() + seconds
    for index, stage in enumerate(stages):
        start = time.monotonic()
        limit = max(end - start, 0) * stage.weight / sum(later.weight for later in stages[index:])
        result = _run(stage, limit, log)
        yield Outcome(stage.name, result, time.monotonic() - start, limit)


def _run(stage: Stage, limit: float, log: Path) -> str:
    deadline = str(time.time() + limit * (1 - GRACE_SHARE))
    command = [deadline if word == DEADLINE else word for word in stage.command]
    with log.open("a") as output:
        print(f"== {stage.name}", file=output, flush=True)
        start = output.tell()
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            return f"FAILED to start {command[0]}: {error.strerror}"
    try:
        status = process.wait(limit)
    except subprocess.TimeoutExpired:
        return "FAILED: stopped at its time limit"
    finally:
        # Its children too, which would otherwise share the GPU with the next stage.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(KILL_SECONDS)
    if status == 0:
        return "passed"
    printed = log.read_bytes()[start:].decode(errors="replace")
    if stage.skipped_by is not None and stage.skipped_by in printed:
        return f"SKIPPED: {stage.skipped_by}"
    last_line = printed.rstrip().rpartition("\n")[2]
    return f"FAILED with status {status}: {last_line}"
