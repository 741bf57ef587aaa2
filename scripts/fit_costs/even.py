"""Fits NVIDIA's timings of evenly loaded experts, and of DeepEP's all-to-all."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from shape_cost import Array, Loads, ShapeCost, fit_contiguous, fit_masked, fit_whole_layer

Row = dict[str, str]

# With fewer experts than any large model has, DeepEP leaves most of its warps idle.
LEAST_EXPERTS = 32
# Each element of a token goes out in fp8 and comes back in bf16.
BYTES_EACH_WAY = 1 + 2


class Kind(NamedTuple):
    gpu: str
    kernel: str
    dtype: str


@dataclass(frozen=True)
class KindFit:
    loads: dict[str, Loads]  # by layout
    costs: dict[str, ShapeCost]
    left_out_misses: Array  # of each shape under a fit to the others; empty if it has only one

    @property
    def misses(self) -> Array:
        return np.concatenate([self.costs[name].misses(own) for name, own in self.loads.items()])


@dataclass(frozen=True)
class LinkFit:
    c2: float
    gigabytes_per_s: float
    misses: Array


def _read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _column(rows: list[Row], name: str) -> Array:
    return np.array([float(row[name]) for row in rows])


def _loads(rows: list[Row]) -> Loads:
    active, batch = _column(rows, "active_experts")[:, None], _column(rows, "group_tokens")
    return Loads(
        hidden=_column(rows, "hidden"),
        ffn=_column(rows, "ffn"),
        tokens_per_rank=batch / _column(rows, "ranks"),
        tokens=(np.arange(active.max()) < active) * _column(rows, "tokens")[:, None] / active,
        batch_picks=batch * _column(rows, "top_k") * (rows[0]["layout"] == "whole-layer"),
        time_us=_column(rows, "time_us"),
    )


def _fit_kind(layouts: dict[str, Loads]) -> KindFit:
    left_out = [np.empty(0)]
    if loads := layouts.get("whole-layer"):
        costs = {"whole-layer": fit_whole_layer(loads)}
        shapes = loads.hidden * loads.ffn
        for shape in np.unique(shapes) if np.ptp(shapes) else []:
            cost = fit_whole_layer(loads.where(shapes != shape))
            left_out.append(cost.misses(loads.where(shapes == shape)))
    else:
        masked = fit_masked(layouts["masked"])
        costs = {"masked": masked, "contiguous": fit_contiguous(layouts["contiguous"], masked)}
    return KindFit(layouts, costs, np.concatenate(left_out))


def fit_kinds(path: Path) -> dict[Kind, KindFit]:
    rows: dict[Kind, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in _read(path):
        rows[Kind(row["gpu"], row["kernel"], row["dtype"])][row["layout"]].append(row)
    return {
        kind: _fit_kind({layout: _loads(own) for layout, own in rows[kind].items()})
        for kind in sorted(rows)
    }


def _fit_link(rows: list[Row]) -> LinkFit:
    picks = _column(rows, "tokens_per_rank") * _column(rows, "top_k")
    kilobytes = picks * _column(rows, "hidden") * BYTES_EACH_WAY / 1e3
    time_us = _column(rows, "dispatch_us") + _column(rows, "combine_us")
    factors = np.stack([1 / time_us, kilobytes / time_us], 1)
    line = np.linalg.lstsq(factors, np.ones(len(rows)), rcond=None)[0]
    return LinkFit(line[0], 1 / line[1], np.log(factors @ line))


def fit_links(path: Path) -> dict[str, LinkFit]:
    """By GPU, within one node."""
    rows = defaultdict(list)
    for row in _read(path):
        if row["nodes"] == "1" and int(row["experts"]) >= LEAST_EXPERTS:
            rows[row["gpu"]].append(row)
    return {gpu: _fit_link(rows[gpu]) for gpu in sorted(rows)}
