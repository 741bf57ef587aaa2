"""A benchmark's figures, as Markdown and as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

Row = dict[str, str | int | float]


@dataclass
class Target:
    name: str
    figure: str
    met: bool | None  # None: not judged, because no GPU was timed

    @property
    def verdict(self) -> str:
        return {True: "met", False: "MISSED", None: "not judged"}[self.met]

    def row(self) -> Row:
        return {"target": self.name, "figure": self.figure, "verdict": self.verdict}


@dataclass
class Section:
    title: str
    workload: str  # starts with "real" or "synthetic"
    notes: list[str]
    targets: list[Target]
    tables: dict[str, list[Row]]  # by caption
    machine: dict[str, str] = field(default_factory=dict)

    def markdown(self) -> str:
        parts = [f"## {self.title}", f"Workload: {self.workload}.", " ".join(self.notes)]
        parts.append(markdown_table([target.row() for target in self.targets]))
        for caption, rows in self.tables.items():
            parts += [f"{caption}:", markdown_table(rows)]
        return "\n\n".join(parts)

    def save(self, path: Path) -> None:
        """Whole or not at all, since a stage may be stopped at any moment."""
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)

    @staticmethod
    def load(path: Path) -> "Section":
        fields = json.loads(path.read_text())
        return Section(**fields | {"targets": [Target(**each) for each in fields["targets"]]})


def markdown_table(rows: list[Row]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *([*map(_cell, r.values())] for r in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(value: str | float) -> str:
    if isinstance(value, float):
        return f"{round(value, 2) + 0.0:.2f}"  # The sum turns -0.0 into 0.0.
    return str(value).replace("|", "\\|")
