"""The route kernel beside its peers, inside a captured graph of a whole model's layers."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from statistics import median

from .device import Device
from .layers import DEPLOYMENTS, SKEWS, TOP_K, Layers, make_layers
from .mappers import TEMPODS, Mapper
from .peers import PEERS, RECORDERS, Empty, engine_maps
from .rank import Rank
from .report import Row, Section, Target

SMALL_TOKENS = 256
MOST_OVER_EMPTY_US = 1.0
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

    def over_empty_us(self, mapper: str) -> float:
        return self.layer_us[mapper] - self.layer_us[Empty.name]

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
        # In turns, so that a drifting clock treats all alike.
        for _, (name, graph) in product(range(replays), graphs.items()):
            samples[name].append(device.time_us(graph, graph if cache == "warm" else make_cold))
        yield cache, {name: median(times) / len(layers.ids) for name, times in samples.items()}


def targets(timings: Sequence[Timing], mapper: str, cache: str) -> list[Target]:
    own = [timing for timing in timings if timing.cache == cache]
    behind = max(own, key=lambda timing: timing.over_engines_us(mapper))
    slower = sum(timing.over_engines_us(mapper) > 0 for timing in own)
    small = [timing for timing in own if timing.tokens <= SMALL_TOKENS]
    above = max(small, key=lambda timing: timing.over_empty_us(mapper))
    return [
        Target(
            f"{mapper} is no slower than the fastest engine mapper that records ({cache})",
            f"slower in {slower} of {len(own)} cases; "
            f"at worst {behind.over_engines_us(mapper):+.2f} µs ({behind.case()})",
            slower == 0,
        ),
        Target(
            f"{mapper} is within {MOST_OVER_EMPTY_US:g} µs of the empty kernel "
            f"up to {SMALL_TOKENS} tokens ({cache})",
            f"at worst {above.over_empty_us(mapper):+.2f} µs ({above.case()})",
            above.over_empty_us(mapper) <= MOST_OVER_EMPTY_US,
        ),
    ]


def section(timings: Sequence[Timing], sizes: Sizes) -> Section:
    return Section(
        title="The route kernel",
        workload=f"synthetic top-{TOP_K} picks, uniform or Zipf {SKEWS['skewed']}",
        notes=[f"Each figure is the median of {sizes.replays} replays of {sizes.layers} layers."],
        targets=[
            target
            for own, cache in product(TEMPODS, CACHES)
            for target in targets(timings, own.name, cache)
        ],
        tables={
            f"Measured µs a layer, {cache} cache": [t.row() for t in timings if t.cache == cache]
            for cache in CACHES
        },
    )
