"""Runs `tempoctl reorder` on checkpoints that a test has made."""

import json
import random
import subprocess
from pathlib import Path

Order = list[list[int]]


def shuffled(layers: int, experts: int, groups: int = 1, seed: int = 0) -> Order:
    """It moves whole groups, and experts within them."""
    draw = random.Random(seed)
    size = experts // groups
    return [
        [
            group * size + member
            for group in draw.sample(range(groups), groups)
            for member in draw.sample(range(size), size)
        ]
        for _ in range(layers)
    ]


def reorder_command(tempoctl: object, source: Path, order: Order, output: Path) -> list[str]:
    placement = source.parent / "order.json"
    placement.write_text(json.dumps({"physical_to_logical_map": order}))
    words = [tempoctl, "reorder", source, "--placement", placement, "--output", output, "--json"]
    return [str(word) for word in words]


def run_reorder(
    tempoctl: object, source: Path, order: Order, output: Path
) -> subprocess.CompletedProcess[str]:
    command = reorder_command(tempoctl, source, order, output)
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
