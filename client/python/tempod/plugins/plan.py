"""Checks that the ranks' settings agree, and derives the arguments that all clients open with."""

import itertools
import math
import socket
import uuid
from pathlib import Path
from typing import Any, Literal, TypedDict

from tempod.plugins.decline import UnsupportedError
from tempod.plugins.engine import Engine
from tempod.plugins.settings import Settings

# Raise it when RankConfig, Plan or the placement feed's keys change.
_PROTOCOL = 3


class RankConfig(TypedDict):
    node: str
    divergence: str | None
    shared: dict[str, Any]  # must be the same on all ranks


class Plan(TypedDict):
    launch: str
    transport: Literal["shm", "grpc", "reduce"]
    ranks_per_node: int
    tables_only: str | None


def rank_config(settings: Settings, engine: Engine) -> RankConfig:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return {
        "node": engine.node or f"{socket.gethostname()} {boot}",
        "divergence": engine.divergence,
        "shared": {
            "the plugin's protocol": _PROTOCOL,
            "TEMPOD_GROUP": settings.group + engine.name_suffix,
            "TEMPOD_TRANSPORT": settings.transport,
            "TEMPOD_PLACE": settings.place,
            "whether TEMPOD_SOCKET is tcp://": settings.over_tcp,
            "layers, experts and slots": [engine.layers, engine.experts, engine.slots],
            "the list of MoE layers": sorted(engine.placements),
            "the ranks that share tokens": engine.ranks_per_source,
            "the number of micro-batches": engine.micro_batches,
            "the baseline": engine.baseline,
        },
    }


def plan_for(configs: list[RankConfig], settings: Settings, ranks_per_source: int) -> Plan:
    for rank, config in enumerate(configs):
        for name, first in configs[0]["shared"].items():
            if (other := config["shared"].get(name)) != first:
                raise UnsupportedError(
                    f"{name} is {first!r} on rank 0 but {other!r} on rank {rank}",
                    "give every node the same tempod, variables and launch line",
                )
    nodes = [config["node"] for config in configs]
    # Uneven nodes are cut into equal blocks, none of which spans two.
    block = math.gcd(*(len(list(run)) for _, run in itertools.groupby(nodes)))
    # One rank's reason holds for all, as it decides which collectives they call.
    divergence = next((config["divergence"] for config in configs if config["divergence"]), None)
    return {
        "launch": uuid.uuid4().hex[:12],
        # Only a source's first rank talks to tempod.
        "transport": _transport(settings, len(set(nodes[::ranks_per_source]))),
        # The nodes that one source spans count as one.
        "ranks_per_node": math.lcm(block, ranks_per_source),
        # Any other group keeps tables anyway, and this would be the wrong reason to show.
        "tables_only": divergence if ranks_per_source == len(configs) else None,
    }


def _transport(settings: Settings, nodes: int) -> Literal["shm", "grpc", "reduce"]:
    if settings.transport == "nccl":
        return "reduce"
    if settings.over_tcp:
        return "grpc"
    if nodes == 1:
        return "grpc" if settings.transport == "grpc" else "shm"
    if settings.transport is not None:
        raise UnsupportedError(
            f"TEMPOD_TRANSPORT={settings.transport} cannot reach a Unix socket from {nodes} nodes",
            "unset it, or set TEMPOD_SOCKET=tcp://HOST:PORT",
        )
    return "reduce"
