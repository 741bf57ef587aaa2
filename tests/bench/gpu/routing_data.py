"""How often each expert is picked: from the user's files, or synthetic without any."""

import argparse
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import BenchError, require
from .library import Floats

SUFFIXES = (".json", ".npy")
MAX_EXPERTS = 8192
SYNTHETIC_LAYERS = 58


@dataclass(frozen=True)
class Statistics:
    totals: Floats  # [layers, experts]
    description: str


def read_totals(path: Path) -> Floats:
    """[layers, experts], without dense layers."""
    try:
        require(path.suffix in SUFFIXES, "give logical_count .json or routed-experts .npy")
        totals = _from_trace(path) if path.suffix == ".npy" else _from_logical_count(path)
        # A dense layer holds zeros, or in a trace one id throughout.
        routed: Floats = totals[np.count_nonzero(totals, axis=1) > 1]
        require(len(routed), "no layer has any picks; record while the engine serves")
    except (BenchError, OSError, EOFError, ValueError, TypeError, RecursionError) as error:
        raise BenchError(f"{path}: {error}") from error
    return routed


def _from_logical_count(path: Path) -> Floats:
    record = json.loads(path.read_bytes())
    require(isinstance(record, dict) and "logical_count" in record, 'it has no "logical_count"')
    counts = np.array(record["logical_count"], np.float64)
    require(counts.ndim in (2, 3), "logical_count must be [layers][experts], or a list of those")
    require(np.all(np.isfinite(counts) & (counts >= 0)), "a count is negative or not a number")
    return counts.sum(axis=0) if counts.ndim == 3 else counts


def _from_trace(path: Path) -> Floats:
    ids = np.lib.format.open_memmap(path, mode="r")
    is_trace = ids.ndim == 3 and ids.size and np.issubdtype(ids.dtype, np.integer)
    require(is_trace, "it must hold integer ids, [tokens, layers, top-k]")
    experts = int(ids.max()) + 1
    require(0 < experts <= MAX_EXPERTS, f"its largest id must be from 0 to {MAX_EXPERTS - 1}")
    layers = (layer[layer >= 0].astype(np.int64) for layer in ids.swapaxes(0, 1))
    return np.array([np.bincount(layer, minlength=experts) for layer in layers], np.float64)


def load_statistics(folder: Path, experts: int) -> Statistics:
    """The layers of those files whose number of experts is nearest to `experts`."""
    files = {p.name: read_totals(p) for p in sorted(folder.glob("*")) if p.suffix in SUFFIXES}
    if not files:
        spread = np.random.default_rng(0).lognormal(sigma=0.7, size=(SYNTHETIC_LAYERS, experts))
        return Statistics(spread, "synthetic log-normal totals, since `make gpu-data` gave no file")
    width = min(
        (totals.shape[1] for totals in files.values()), key=lambda own: abs(np.log(own / experts))
    )
    chosen = {name: totals for name, totals in files.items() if totals.shape[1] == width}
    description = f"real totals from {', '.join(chosen)}"
    if width > experts:
        description += f", adapted by keeping the first {experts} of their {width} experts"
    elif width < experts:
        description += f", adapted by repeating their {width} experts to make {experts}"
    columns = np.arange(experts) % width
    return Statistics(np.concatenate(list(chosen.values()))[:, columns], description)


def main() -> None:
    parser = argparse.ArgumentParser(description="Checks routing data and copies it to a folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", type=Path, nargs="*")
    options = parser.parse_args()
    try:
        require(options.files, 'name the routing data: make gpu-data FILES="a.json b.npy"')
        names = {path.name for path in options.files}
        require(len(names) == len(options.files), "two files have the same name; rename one")
        shapes = {path: read_totals(path).shape for path in options.files}
        options.folder.mkdir(parents=True, exist_ok=True)
        for path, (layers, experts) in shapes.items():
            print(
                f"{shutil.copyfile(path, options.folder / path.name)}: "
                f"{layers} layers of {experts} experts"
            )
    except (BenchError, OSError) as error:
        sys.exit(f"gpu-data: {error}")


if __name__ == "__main__":
    main()
