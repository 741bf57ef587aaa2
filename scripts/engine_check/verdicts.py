"""Pass or fail for each measurement, within what two runs of the engine differ by."""

import math
import statistics
from typing import Any, NamedTuple

from completions import Output

_LEAST_DISTANCE = 0.01
_NOISE_MARGIN = 2
_MOST_NOISE = 0.1
_LEAST_SPREAD = 0.01
# The status of such a group says nothing of same-step dispatch.
_OWN_TOKENS = {"state": "unavailable", "note": "its ranks do not all hold the same tokens"}


class Verdict(NamedTuple):
    passed: bool
    words: str


def distance(first: list[Output], second: list[Output]) -> float:
    """The mean total variation between next-token probabilities, from 0 to 1.

    After its first different token a completion has another context, and says nothing more.
    """
    distances = []
    for pair in zip(first, second, strict=True):
        for (token, top), (other_token, other_top) in zip(*pair, strict=False):
            gaps = (
                math.exp(top.get(each, -math.inf)) - math.exp(other_top.get(each, -math.inf))
                for each in top | other_top
            )
            distances.append(sum(map(abs, gaps)) / 2)
            if token != other_token:
                break
    return statistics.fmean(distances)


def on_outputs(without: list[Output], again: list[Output], with_tempod: list[Output]) -> Verdict:
    noise, apart = distance(without, again), distance(without, with_tempod)
    words = f"{apart:.4f} from the engine's own, which are {noise:.4f} from a second run"
    if noise > _MOST_NOISE:
        return Verdict(False, f"{words}: the engine is too unsteady to tell")
    return Verdict(apart <= max(_LEAST_DISTANCE, _NOISE_MARGIN * noise), words)


def on_throughput(stock: list[float], eplb: list[float], with_tempod: list[float]) -> Verdict:
    """Against the stock launch: a gain over `eplb` may only win back what its replicas cost."""
    before, between, after = map(statistics.median, (stock, eplb, with_tempod))
    spread = (max(stock) - min(stock)) / before
    change = after / before - 1
    passed = change >= -max(spread, _LEAST_SPREAD)
    return Verdict(
        passed,
        f"{before:.0f} tokens/s without EPLB or replicas, {between:.0f} with them, and {after:.0f} "
        f"with tempod too: {change:+.1%} in all; the stock rounds differ by {spread:.1%}"
        + ("" if passed else "; serve without replicas"),
    )


def on_tables(statuses: list[Any]) -> Verdict:
    """From samples of `tempoctl status` under load."""
    groups = [group for status in statuses for group in status["groups"]]
    if not groups:
        return Verdict(False, "the engine never connected; install tempod's wheel beside it")
    applying = {group["name"] for group in groups if group["health"] == "applying"}
    for group in reversed(groups):
        if group["name"] not in applying:
            return Verdict(False, f"group {group['name']} is {group['health']}: {group['note']}")
    return Verdict(True, f"applied by group {', '.join(sorted(applying))}")


def on_same_step(statuses: list[Any]) -> Verdict:
    """From samples under the default policy. Only ranks that differ are a fault."""
    groups = [group for status in statuses for group in status["groups"]]
    seen = [(group["name"], group.get("same_step", _OWN_TOKENS)) for group in groups]
    for name, same_step in seen:
        if same_step["state"] == "latched":
            return Verdict(False, f"group {name} is latched: {same_step['note']}")
    active = {name for name, same_step in seen if same_step["state"] == "active"}
    words = [
        f"ran in group {name}" if name in active else f"did not run in group {name}: {last['note']}"
        for name, last in dict(seen).items()
    ]
    return Verdict(True, "; ".join(words))
