"""Searches every state of each model with spin, then proves that each can fail."""

import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODELS = ("tables.pml", "ring.pml", "hand_over.pml")


@dataclass(frozen=True)
class Mutation:
    mistake: str
    model: str
    sound: str  # text that stands once in the model and record.pml together
    wrong: str


MUTATIONS = (
    Mutation("a write is not announced", "tables.pml", "record.sequence = 2 * number - 1;", ""),
    Mutation(
        "the sequence is not read again",
        "ring.pml",
        "is_new = record.sequence == 2 * stamp",
        "is_new = true",
    ),
    Mutation(
        "the lease is written before the rows",
        "tables.pml",
        "for (update : 1 .. UPDATES) {",
        "for (update : 1 .. UPDATES) { write(lease, update);",
    ),
    Mutation("a later update's rows are let through", "tables.pml", "whole = false", "skip"),
    Mutation(
        "a row that is being written counts as unchanged",
        "tables.pml",
        "begun == rows_seen[row] && ",
        "",
    ),
    Mutation("a row may not be ahead of the lease", "tables.pml", "begun - 1 <=", "begun <="),
    Mutation("an old entry of the ring is taken", "ring.pml", "RING]) > seen", "RING]) != seen"),
    Mutation(
        "wake-ups are drained after the read",
        "ring.pml",
        "    }\n  :: timeout",
        "    }\n    wake_up = false\n  :: timeout",
    ),
    Mutation(
        "the buffers are not swapped atomically",
        "hand_over.pml",
        "atomic { old = middle; middle = front }",
        "old = middle; middle = front",
    ),
)


def search(model: str, mutation: Mutation | None = None) -> str:
    """The verifier's report."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(shutil.copy(HERE / name, folder)) for name in (model, "record.pml")]
        if mutation is not None:
            if sum(file.read_text().count(mutation.sound) for file in files) != 1:
                sys.exit(f"{model} must hold this once: {mutation.sound}")
            for file in files:
                file.write_text(file.read_text().replace(mutation.sound, mutation.wrong))
        subprocess.run(["spin", "-a", model], cwd=folder, check=True)
        subprocess.run(["cc", "-w", "-DSAFETY", "-o", "pan", "pan.c"], cwd=folder, check=True)
        return subprocess.check_output(["./pan", "-m100000"], cwd=folder, text=True)


def main() -> None:
    for model in MODELS:
        report = search(model)
        states = re.search(r"(\d+) states, stored", report)
        is_cut_short = "Search not completed" in report or "depth too small" in report
        if states is None or is_cut_short or "errors: 0" not in report:
            sys.exit(f"{model} fails:\n{report}")
        print(f"{model} holds in all {int(states[1]):,} states", flush=True)
    for mutation in MUTATIONS:
        broken = re.search(r"assertion violated (.*) \(at", search(mutation.model, mutation))
        if broken is None:
            sys.exit(f"{mutation.model} does not notice that {mutation.mistake}")
        print(f"{mutation.model} fails if {mutation.mistake}: {broken[1]}", flush=True)


if __name__ == "__main__":
    main()
