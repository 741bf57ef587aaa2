"""Makespans and launches of ranks with the same tokens, turned into gains over the stock engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from .gain_report import MOST_BEHIND_PERCENT, Percent, percent_over
from .report import Row, Target

STOCK = "stock"
POLICIES = (STOCK, "uniform", "tables", "same-step")


@dataclass(frozen=True)
class Batch:
    """Measured µs, by policy."""

    experts_us: dict[str, float]
    launch_us: dict[str, float]
    searched: bool  # else same-step kept its table

    def net_us(self) -> dict[str, float]:
        return {policy: us + self.launch_us[policy] for policy, us in self.experts_us.items()}


Batches = Mapping[int, Sequence[Batch]]  # by tokens


def rows(by_size: Batches) -> list[Row]:
    table: list[Row] = []
    for tokens, batches in by_size.items():
        experts, net = [b.experts_us for b in batches], [b.net_us() for b in batches]
        table += [
            {
                "tokens": tokens,
                "policy": policy,
                "searched": sum(b.searched for b in batches) if policy == "same-step" else 0,
                "experts µs": fmean(batch[policy] for batch in experts),
                "launch µs": fmean(b.launch_us[policy] for b in batches),
                "gain %": -percent_over(experts, policy, STOCK).mean,
                "net gain %": -percent_over(net, policy, STOCK).mean,
            }
            for policy in POLICIES
        ]
    return table


def should_gain(tokens: int) -> bool:
    """Replicas cannot pay at a few tokens, nor in a decode batch that activates every expert."""
    return 16 <= tokens <= 64 or tokens > 256


def worst_lag(by_size: Batches, other: str) -> tuple[Percent, int]:
    lags = [
        (percent_over([b.net_us() for b in batches], "same-step", other), tokens)
        for tokens, batches in by_size.items()
    ]
    return max(lags, key=lambda each: each[0].mean)


def targets(by_size: Batches) -> list[Target]:
    judged = {tokens: batches for tokens, batches in by_size.items() if should_gain(tokens)}
    over_stock, stock_tokens = worst_lag(judged, STOCK)
    over_tables, tables_tokens = worst_lag(by_size, "tables")
    return [
        Target(
            "with its launch, same-step beats the stock engine at 16 to 64 tokens and in prefill",
            f"at worst {over_stock}% of its time ({stock_tokens} tokens)",
            over_stock.mean < 0,
        ),
        Target(
            f"with their launches, same-step is at most {MOST_BEHIND_PERCENT:g}% behind tables",
            f"at worst {over_tables}% ({tables_tokens} tokens)",
            over_tables.mean <= MOST_BEHIND_PERCENT,
        ),
    ]
