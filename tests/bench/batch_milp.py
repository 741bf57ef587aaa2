"""The one-batch problem as a mixed-integer program, solved by HiGHS on one thread."""

import time
from typing import Any

import highspy
import numpy as np
from batch_cases import Problem


def makespan(problem: Problem, tokens: list[int]) -> float:
    """The slowest rank's modelled time. Refuses tokens that are no dispatch of the counts."""
    phy2log, given, cost = np.array(problem["phy2log"]), np.array(tokens), problem["cost"]
    filled = phy2log >= 0
    served = np.bincount(phy2log[filled], given[filled])
    if given.min() < 0 or given[~filled].any() or served.tolist() != problem["counts"]:
        raise SystemExit(f"{problem['name']}: an answer loses or invents tokens")
    by_rank = given.reshape(problem["ranks"], -1)
    active, total = np.count_nonzero(by_rank, axis=1), by_rank.sum(axis=1)
    tiles = (-(-by_rank // cost.get("tile", 128))).sum(axis=1)
    lines = np.array(
        [
            cost["a"] + cost["b"] * active + cost.get("b2", 0) * (tiles - active),
            cost["c"] + cost["beta"] * total,
            cost.get("c2", 0) + cost.get("gamma", 0) * total,
        ]
    )
    return float((lines / np.array(problem.get("speeds", 1))).max())


def add_slot(model: Any, count: int, cost: dict[str, Any]) -> tuple[Any, Any]:
    """A replica that may take up to `count` tokens: its tokens and its memory-bound time."""
    tokens, active = model.addIntegral(0, count), model.addBinary()
    model.addConstr(tokens <= count * active)
    if not cost.get("b2"):
        return tokens, cost["b"] * active
    tile = cost.get("tile", 128)
    later_tiles = model.addIntegral(0, (count - 1) // tile)
    model.addConstr(tokens <= min(tile, count) * active + tile * later_tiles)
    return tokens, cost["b"] * active + cost["b2"] * later_tiles


def solve_milp(problem: Problem, seconds: float) -> dict[str, Any]:
    """An answer with the keys of `tempoctl solve`. Its time leaves out building the model."""
    model: Any = highspy.Highs()  # type: ignore[no-untyped-call,unused-ignore]
    model.silent()
    for option, value in {"threads": 1, "time_limit": seconds, "mip_rel_gap": 1e-6}.items():
        model.setOptionValue(option, value)

    cost, phy2log = problem["cost"], np.array(problem["phy2log"])
    tokens: list[Any] = [0] * len(phy2log)
    memory: list[Any] = [0] * len(phy2log)
    for expert, count in enumerate(problem["counts"]):
        slots = np.flatnonzero(phy2log == expert)
        if count and len(slots) == 1:
            tokens[slots[0]] = count
            later_tiles = (count - 1) // cost.get("tile", 128)
            memory[slots[0]] = cost["b"] + cost.get("b2", 0) * later_tiles
        elif count:
            for slot in slots:
                tokens[slot], memory[slot] = add_slot(model, count, cost)
            model.addConstr(sum(tokens[slot] for slot in slots) == count)

    slowest = model.addVariable()
    width = len(phy2log) // problem["ranks"]
    for rank, speed in enumerate(problem.get("speeds", [1] * problem["ranks"])):
        own = slice(rank * width, (rank + 1) * width)
        total = sum(tokens[own])
        model.addConstr(speed * slowest >= cost["a"] + sum(memory[own]))
        model.addConstr(speed * slowest >= cost["c"] + cost["beta"] * total)
        model.addConstr(speed * slowest >= cost.get("c2", 0) + cost.get("gamma", 0) * total)

    start = time.perf_counter()
    model.minimize(slowest)
    elapsed = time.perf_counter() - start
    if not model.getSolution().value_valid:
        raise SystemExit(f"{problem['name']}: HiGHS found no dispatch; raise --milp-seconds")
    # A model whose experts leave no choice is a plain LP, which reports no dual bound.
    decided = any(not isinstance(slot, int) for slot in tokens)
    info = model.getInfo()
    return {
        "tokens": [slot if isinstance(slot, int) else round(model.val(slot)) for slot in tokens],
        "lower_bound_us": info.mip_dual_bound if decided else info.objective_function_value,
        "solve_us": elapsed * 1e6,
    }
