"""The same-step kernel beside a plain gather, the table kernel and tempod's model of both."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from . import solver
from .device import Device
from .kernel_bench import (
    CACHES,
    SMALL_TOKENS,
    Sizes,
    Timing,
    near_gather,
    section_of,
    time_mappers,
)
from .layers import SKEWS, TOP_K, Layers, make_layers
from .mappers import Mapper, SameStep, SameStepByTable, Tempod
from .peers import Gather, engine_maps
from .rank import Rank
from .report import Row, Section, Target
from .solver import Cost, Search

RANKS, EXPERTS, SLOTS = 8, 256, 288
COST = Cost(b=14.78, b2=4.9, beta=0.0945)  # DeepSeek-V3's, in fp8
ROUNDS = (0, 4, 8, 16)
MOST_OVER_GATHER_US = 2.5
MOST_PREFILL_US = 12.0

FULL = Sizes(layers=58, tokens=(1, 4, 16, 64, 256, 257, 2048, 8192, 16384), replays=21)
TOY = Sizes(layers=2, tokens=(1, 300), replays=1)
PREFILL_TOKENS = {FULL: 8192, TOY: 300}


@dataclass(frozen=True)
class SearchTiming(Timing):
    rounds: int
    rounds_taken: float  # the mean over layers; a search ends at a round that finds no move

    def row(self) -> Row:
        picks = self.tokens * TOP_K
        return {
            "picks": self.skew,
            "tokens": self.tokens,
            "rounds": self.rounds,
            "taken": self.rounds_taken,
            **self.layer_us,
            f"{SameStep.name}, modelled": solver.search_launch_us(picks, self.rounds_taken),
            f"{Tempod.name}, modelled": solver.table_launch_us(picks),
        }


def rounds_to_time(tokens: int, prefill_tokens: int) -> Sequence[int]:
    if tokens == prefill_tokens:
        return ROUNDS
    return ROUNDS[:1] if tokens <= SMALL_TOKENS else ROUNDS[-1:]


def run(device: Device) -> Iterator[Section]:
    sizes = FULL if device.is_gpu else TOY
    timings: list[SearchTiming] = []
    for skew in SKEWS:
        model = make_layers(device, sizes.layers, EXPERTS, skew, max(sizes.tokens), (RANKS, SLOTS))
        with ExitStack() as stack:
            ranks = [
                stack.enter_context(closing(Rank(device, model.placements, same_step)))
                for same_step in (False, True, True)
            ]
            for tokens in sizes.tokens:
                for rounds in rounds_to_time(tokens, PREFILL_TOKENS[sizes]):
                    timings += time_case(device, model.first(tokens), ranks, skew, rounds, sizes)
                if tokens >= PREFILL_TOKENS[sizes]:
                    yield section(timings, sizes)


def time_case(
    device: Device, layers: Layers, ranks: Sequence[Rank], skew: str, rounds: int, sizes: Sizes
) -> Iterator[SearchTiming]:
    plain, by_table, searching = ranks
    searched = SameStep(layers, searching, Search(COST, rounds))
    mappers: list[Mapper] = [
        Gather(layers, engine_maps(layers)),
        Tempod(layers, plain),
        SameStepByTable(layers, by_table),
        searched,
    ]
    tokens = layers.ids.shape[1]
    for cache, layer_us in time_mappers(device, layers, mappers, sizes.replays):
        yield SearchTiming(EXPERTS, skew, tokens, cache, layer_us, rounds, searched.rounds_taken)


def targets(timings: Sequence[Timing], cache: str, prefill_tokens: int) -> list[Target]:
    own = [timing for timing in timings if timing.cache == cache]
    prefill = [timing for timing in own if timing.tokens == prefill_tokens]
    slowest = max(prefill, key=lambda timing: timing.layer_us[SameStep.name])
    return [
        near_gather(own, SameStep.name, MOST_OVER_GATHER_US),
        Target(
            f"{SameStep.name} takes at most {MOST_PREFILL_US:g} µs "
            f"at {prefill_tokens} tokens ({cache})",
            f"at worst {slowest.layer_us[SameStep.name]:.2f} µs ({slowest.case()})",
            slowest.layer_us[SameStep.name] <= MOST_PREFILL_US,
        ),
    ]


def section(timings: Sequence[Timing], sizes: Sizes) -> Section:
    notes = [
        f"{RANKS} ranks, with {EXPERTS} experts in {SLOTS} slots. `{Tempod.name}` is the table",
        f"kernel, and `{SameStepByTable.name}` the same-step kernel in a class that keeps tables.",
        "A search may take `rounds`, and took `taken` in the mean. The modelled columns are what",
        "tempod assumes for a warm cache, from daemon/model/launch_time.cc.",
    ]
    verdicts = [each for cache in CACHES for each in targets(timings, cache, PREFILL_TOKENS[sizes])]
    return section_of("The same-step kernel", timings, sizes, verdicts, notes)
