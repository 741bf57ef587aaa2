"""Runs the GPU tests and benchmarks, and writes figures.md, figures.json and log.txt."""

import argparse
import json
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from .catalog import add_choices, choose, make_stages
from .report import Section, markdown_table
from .stages import Outcome, run_stages

NOT_A_GPU = "**These are no GPU figures**: the CPU twin ran at toy sizes, to try the harness."


def write_figures(
    folder: Path,
    device: str,
    machine: dict[str, str],
    outcomes: Sequence[Outcome],
    sections: Sequence[Section],
) -> None:
    for section in sections:
        machine = section.machine | machine
    record = {
        "on_gpu": device == "cuda",
        "machine": machine,
        "stages": [asdict(outcome) for outcome in outcomes],
        "benchmarks": [asdict(section) for section in sections],
    }
    (folder / "figures.json").write_text(json.dumps(record, indent=1), encoding="utf-8")
    parts = [
        "# GPU check",
        *([NOT_A_GPU] if device == "cpu" else []),
        "\n".join(f"- {name}: {value}" for name, value in machine.items()),
        markdown_table([asdict(outcome) for outcome in outcomes]),
        *(section.markdown() for section in sections),
    ]
    (folder / "figures.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def show(outcome: Outcome, section: Section | None) -> None:
    print(f"{outcome.name}: {outcome.result} ({outcome.seconds:.0f} s)")
    if section is not None:
        print(f"  workload: {section.workload}")
        for target in section.targets:
            print(f"  {target.verdict}: {target.name}: {target.figure}")
    sys.stdout.flush()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_choices(parser)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True, help="a folder of routing data")
    parser.add_argument("--figures", type=Path, required=True, help="a folder to write to")
    parser.add_argument("--seconds", type=float, required=True, help="for all stages together")
    parser.add_argument("--fact", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"))
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    # As an exception, it also stops the stage that is running.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.environ["TEMPOD_BUILD"] = str(options.build.resolve())
    os.environ["TEMPOD_LIBRARY"] = str(options.build.resolve() / "lib/libtempod.so")
    os.environ["TRITON_INTERPRET"] = "1" if options.device == "cpu" else "0"
    os.environ["PYTHONUNBUFFERED"] = "1"  # so that a stage that is stopped leaves its output
    log = options.figures / "log.txt"
    try:
        options.figures.mkdir(parents=True, exist_ok=True)
        log.write_text("")
    except OSError as error:
        sys.exit(f"gpu-check: cannot write to {options.figures}: {error.strerror}; set FIGURES")
    if options.device == "cpu":
        print(NOT_A_GPU.replace("*", ""), flush=True)

    outcomes, sections = [], []
    with tempfile.TemporaryDirectory() as parts:
        stages = make_stages(options.device, options.build, options.data, Path(parts))
        for outcome in run_stages(choose(stages, options.only), options.seconds, log):
            part = Path(parts, outcome.name)
            section = Section.load(part) if part.exists() else None
            if section is not None and not outcome.passed:
                section.notes.insert(0, "**Incomplete**: these figures came before a failure.")
            outcomes.append(outcome)
            sections += [section] if section else []
            write_figures(options.figures, options.device, dict(options.fact), outcomes, sections)
            show(outcome, section)
    print(f"The figures are in {options.figures / 'figures.md'}, with the log beside them.")
    sys.exit(1 if any(outcome.failed for outcome in outcomes) else 0)


if __name__ == "__main__":
    main()
