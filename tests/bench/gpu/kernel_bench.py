"""The table kernel beside its peers, inside a captured graph of a whole model's layers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import product
from statistics import median

from .device import Device
from .layers import DEPLOYMENTS, SKEWS, TOP_K, Layers, make_layers
from .mappers import TEMPODS, Mapper
from .peers import PEERS, RECORDERS, Gather, engine_maps
from .rank import Rank
from .report import Row, Section, Target

SMALL_TOKENS = 256
MOST_OVER_GATHER_US = 1.0
CACHES = ("warm", "cold")


@dataclass(frozen=True)
class Sizes:
    layers: int
    tokens: tuple[int, ...]
    replays: int


FULL = Sizes(layers=58, tokens=tuple(1 << power for power in range(15)), replays=21)
TOY = Sizes(layers=2, tokens=(1, 40), replays=1)


@dataclass(frozen=True)
class Timing:
    experts: int
    skew: str
    tokens: int
    cache: str
    layer_us: dict[str, float]  # by mapper

    def over_engines_us(self, mapper: str) -> float:
        return self.layer_us[mapper] - min(self.layer_us[peer.name] for peer in RECORDERS)

    def over_gather_us(self, mapper: str) -> float:
        return self.layer_us[mapper] - self.layer_us[Gather.name]

    def case(self) -> str:
        return f"{self.tokens} tokens, {self.experts} experts, {self.skew}"

    def row(self) -> Row:
        return {"experts": self.experts, "picks": self.skew, "tokens": self.tokens, **self.layer_us}


def run(device: Device) -> Iterator[Section]:
    sizes = FULL if device.is_gpu else TOY
    timings: list[Timing] = []
    for experts, skew in product(DEPLOYMENTS, SKEWS):
        model = make_layers(device, sizes.layers, experts, skew, max(sizes.tokens))
        maps = engine_maps(model)
        with closing(Rank(device, model.placements)) as rank:
            for tokens in sizes.tokens:
                layers = model.first(tokens)
                mappers: list[Mapper] = [own(layers, rank) for own in TEMPODS]
                mappers += [peer(layers, maps) for peer in PEERS]
                for cache, layer_us in time_mappers(device, layers, mappers, sizes.replays):
                    timings.append(Timing(experts, skew, tokens, cache, layer_us))
                yield section(timings, sizes)


def time_mappers(
    device: Device, layers: Layers, mappers: Sequence[Mapper], replays: int
) -> Iterator[tuple[str, dict[str, float]]]:
    graphs = {mapper.name: device.capture(mapper.map_all) for mapper in mappers}
    for mapper in mappers:
        mapper.check(graphs[mapper.name])

    # In serving, the experts' weights have evicted the tables, and the router has just written ids.
    def make_cold() -> None:
        device.flush_cache()
        layers.ids.add_(0)

    for cache in CACHES:
        samples: dict[str, list[float]] = {name: [] for name in graphs}
        with ExitStack() as stack:
            for mapper in mappers:
                stack.enter_context(mapper.serving())
            # In turns, so that a drifting clock treats all alike.
            for _, (name, graph) in product(range(replays), graphs.items()):
                samples[name].append(device.time_us(graph, graph if cache == "warm" else make_cold))
        yield cache, {name: median(times) / len(layers.ids) for name, times in samples.items()}


def near_gather(timings: Sequence[Timing], mapper: str, most_us: float) -> Target:
    """The timings are all of one cache."""
    small = [timing for timing in timings if timing.tokens <= SMALL_TOKENS]
    worst = max(small, key=lambda timing: timing.over_gather_us(mapper))
    return Target(
        f"{mapper} is within {most_us:g} µs of a plain gather "
        f"up to {SMALL_TOKENS} tokens ({worst.cache})",
        f"at worst {worst.over_gather_us(mapper):+.2f} µs ({worst.case()})",
        worst.over_gather_us(mapper) <= most_us,
    )


def targets(timings: Sequence[Timing], mapper: str, cache: str) -> list[Target]:
    own = [timing for timing in timings if timing.cache == cache]
    behind = max(own, key=lambda timing: timing.over_engines_us(mapper))
    slower = sum(timing.over_engines_us(mapper) > 0 for timing in own)
    return [
        Target(
            f"{mapper} is no slower than the fastest engine mapper that records ({cache})",
            f"slower in {slower} of {len(own)} cases; "
            f"at worst {behind.over_engines_us(mapper):+.2f} µs ({behind.case()})",
            slower == 0,
        ),
        *([near_gather(own, mapper, MOST_OVER_GATHER_US)] if cache == "warm" else []),
    ]


def section(timings: Sequence[Timing], sizes: Sizes) -> Section:
    verdicts = [
        target
        for own, cache in product(TEMPODS, CACHES)
        for target in targets(timings, own.name, cache)
    ]
    return section_of("The table kernel", timings, sizes, verdicts)


def section_of(
    title: str,
    timings: Sequence[Timing],
    sizes: Sizes,
    verdicts: list[Target],
    notes: Sequence[str] = (),
) -> Section:
    return Section(
        title=title,
        workload=f"synthetic top-{TOP_K} picks, uniform or Zipf {SKEWS['skewed']}",
        notes=[
            f"Each figure is the median of {sizes.replays} replays of {sizes.layers} layers.",
            *notes,
        ],
        targets=verdicts,
        tables={
            f"Measured µs a layer, {cache} cache": [t.row() for t in timings if t.cache == cache]
            for cache in CACHES
        },
    )
