"""Measured and modelled makespans, turned into gains and verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from .report import Row, Target

POLICIES = ("uniform", "token-lp", "metro", "tempo-fast", "tempo")
MOST_MODEL_ERROR_POINTS = 3.0
MOST_BEHIND_PERCENT = 1.0


@dataclass(frozen=True)
class Makespans:
    """Of one batch, in µs, by policy."""

    measured: dict[str, float]
    modelled: dict[str, float]


Batches = Mapping[int, Sequence[Makespans]]  # by tokens a rank


@dataclass(frozen=True)
class Percent:
    """A mean over batches, with its standard error."""

    mean: float
    error: float | None

    def __str__(self) -> str:
        return f"{self.mean:+.1f}" + ("" if self.error is None else f" ± {self.error:.1f}")


def percent_over(batches: Sequence[Mapping[str, float]], policy: str, other: str) -> Percent:
    """How much longer `policy` takes than `other`, on the same batches."""
    base = fmean(batch[other] for batch in batches)
    gaps = [100 * (batch[policy] - batch[other]) / base for batch in batches]
    return Percent(fmean(gaps), stdev(gaps) / math.sqrt(len(gaps)) if len(gaps) > 1 else None)


def gain(batches: Sequence[Mapping[str, float]], policy: str) -> float:
    return -percent_over(batches, policy, "uniform").mean


def rows(by_size: Batches) -> list[Row]:
    table: list[Row] = []
    for tokens, batches in by_size.items():
        measured, modelled = [b.measured for b in batches], [b.modelled for b in batches]
        table += [
            {
                "tokens a rank": tokens,
                "policy": policy,
                "measured µs": fmean(batch[policy] for batch in measured),
                "modelled µs": fmean(batch[policy] for batch in modelled),
                "measured gain %": gain(measured, policy),
                "modelled gain %": gain(modelled, policy),
            }
            for policy in POLICIES
        ]
    return table


def targets(by_size: Batches) -> list[Target]:
    errors, lags = [], []
    for tokens, batches in by_size.items():
        measured, modelled = [b.measured for b in batches], [b.modelled for b in batches]
        for policy in POLICIES[1:]:
            case = f"{policy}, {tokens} tokens a rank"
            errors.append((gain(modelled, policy) - gain(measured, policy), case))
        for other in POLICIES[:-1]:
            lags.append(
                (percent_over(measured, "tempo", other), f"{other}, {tokens} tokens a rank")
            )
    error, error_case = max(errors, key=lambda each: abs(each[0]))
    lag, lag_case = max(lags, key=lambda each: each[0].mean)
    return [
        Target(
            f"the modelled gain is within {MOST_MODEL_ERROR_POINTS:g} points of the measured one",
            f"at worst {error:+.1f} points ({error_case})",
            abs(error) <= MOST_MODEL_ERROR_POINTS,
        ),
        Target(
            f"tempo is at most {MOST_BEHIND_PERCENT:g}% behind the best other policy",
            f"at worst {lag}% (against {lag_case})",
            lag.mean <= MOST_BEHIND_PERCENT,
        ),
    ]
