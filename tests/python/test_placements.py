"""The feed gets its placements from the real tempoctl, which gets its counts from a real tempod."""

import pytest
import torch
import torch.distributed as dist
from ranks import Daemon, on_ranks
from waiting import eventually

from tempod.plugins import placer
from tempod.plugins.engine import Engine
from tempod.plugins.start import start

RANKS, EXPERTS, SLOTS, TOKENS, TOP_K = 2, 12, 16, 4096, 1
MOE_LAYERS = [1, 3]
BUSY = 4  # it gets nine tokens in ten, and at first has one replica
POPULARITY = torch.ones(TOKENS, EXPERTS).index_fill(1, torch.tensor(BUSY), 99)
DENSE = [(slot + 1) % EXPERTS for slot in range(SLOTS)]  # not what tempoctl writes for one
GROUPED = [0, 1, 2, 3, 4, 5, 0, 1, 6, 7, 8, 9, 10, 11, 6, 7]
FIRST = torch.tensor([DENSE, GROUPED] * 2)


def serve_until_placed(rank, groups, nodes):
    placer._RETRY_S = 0.2
    engine = Engine(
        torch.device("cpu"),
        len(FIRST),
        EXPERTS,
        SLOTS,
        {layer: FIRST[layer] for layer in MOE_LAYERS},
        device_group=dist.group.WORLD,
        expert_groups=groups,
        name_suffix="-pp1",
        node=f"node {rank % nodes}",
    )
    session = start(rank, range(RANKS), lambda: engine)
    generator = torch.Generator().manual_seed(rank)

    def serve_and_rebalance():
        with session.step(RANKS * TOKENS):
            for layer in MOE_LAYERS:
                session.route(layer, POPULARITY.multinomial(TOP_K, generator=generator))
        dist.barrier()
        placement = session.next_placement(FIRST)
        return placement is not None and placement.tolist()

    placement = eventually(serve_and_rebalance)
    session.close()
    return placement


@pytest.fixture
def placed(plugin_on, tempoctl, monkeypatch):
    def place(groups=0, nodes=1):
        first, second = on_ranks(RANKS, serve_until_placed, groups, nodes)
        assert first == second
        assert first[0] == first[2] == DENSE
        assert all(set(first[layer]) == set(range(EXPERTS)) for layer in MOE_LAYERS)
        return torch.tensor(first)

    monkeypatch.setenv("TEMPOCTL", tempoctl)
    monkeypatch.setenv("TEMPOD_PLACE", "1")
    daemon = Daemon(tempoctl)
    daemon.start()
    yield place
    daemon.kill()


def layers_with_the_busy_expert_on_both_ranks(placement):
    return (placement[MOE_LAYERS].view(-1, RANKS, SLOTS // RANKS) == BUSY).any(2).all(1).sum()


@pytest.mark.parametrize(
    ("groups", "nodes"), [(0, 1), (3, 2)], ids=["one node", "groups that the nodes cannot share"]
)
def test_a_busy_expert_gets_a_replica(placed, groups, nodes):
    assert layers_with_the_busy_expert_on_both_ranks(placed(groups, nodes)) == 2


def test_moves_are_bounded(placed, monkeypatch):
    monkeypatch.setenv("TEMPOD_PLACE_MAX_MOVES", "1")
    placement = placed()
    assert (placement != FIRST).sum() == 1
    assert layers_with_the_busy_expert_on_both_ranks(placement) == 1


def test_groups_stay_within_nodes(placed):
    placement = placed(groups=4, nodes=2)
    for row in placement[MOE_LAYERS]:
        first, second = (set(node.tolist()) for node in (row // 3).chunk(2))
        assert len(first) == len(second) == 2
