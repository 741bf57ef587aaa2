"""At a rebalance all ranks take tempod's placement, or none does."""

import json
import os
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
from ranks import on_ranks
from support import PATIENCE_S
from waiting import eventually

from tempod import TempodError
from tempod.plugins import placer
from tempod.plugins.engine import Engine
from tempod.plugins.feed import PlacementFeed
from tempod.plugins.folder_store import bounded_store
from tempod.plugins.settings import read_settings
from tempod.plugins.start import start

CURRENT = torch.tensor([[0, 1, 2, 3, 0, 1]] * 2)
BETTER = [2, 1, 3, 3, 0, 2]  # three slots change
ENGINE = Engine(torch.device("cpu"), 2, 4, 6, {1: CURRENT[1]}, expert_groups=2)
TAKEN = [CURRENT[0].tolist(), BETTER]


def feeds(max_moves=None, stores=None):
    stores = stores or [dist.HashStore()] * 2
    return [PlacementFeed(store, rank, ENGINE, max_moves) for rank, store in enumerate(stores)]


def file_store(folder, ranks):
    """As in vLLM on one node."""
    return dist.PrefixStore("default", dist.FileStore(str(folder / "store"), ranks))


def file_stores(folder):
    files = [file_store(folder, 2) for _ in range(2)]
    return [bounded_store(file) for file in files]


def test_rebalances_do_not_fill_the_disk(plugin_on, monkeypatch, tmp_path):
    monkeypatch.setenv("TEMPOD_PLACE", "1")
    monkeypatch.setattr(placer.Placer, "_run", lambda _: None)
    session = start(0, [0], lambda: ENGINE, file_store(tmp_path, 1))

    def bytes_after(rebalances):
        for _ in range(rebalances):
            session._feed.publish(TAKEN)
            assert session.next_placement(CURRENT).tolist() == TAKEN
        return sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())

    assert bytes_after(10) == bytes_after(100)
    session.close()


def test_ranks_share_one_folder_that_goes_with_them(tmp_path):
    file = file_store(tmp_path, 1)
    stores = [bounded_store(file) for _ in range(2)]
    [folder] = tmp_path.glob("tempod-feed-*")
    with ThreadPoolExecutor(8) as pool:
        for key in map(str, range(20)):
            racers = [pool.submit(stores[n % 2].compare_set, key, "", f"{n}") for n in range(8)]
            assert len({racer.result() for racer in racers}) == 1
    del stores
    assert not folder.exists()


@pytest.mark.parametrize("in_a_file", [False, True])
def test_the_first_rank_to_rebalance_decides_for_all(tmp_path, in_a_file):
    leader, other = feeds(stores=file_stores(tmp_path) if in_a_file else None)
    assert other.take(CURRENT) is None
    leader.publish([None, BETTER])
    assert leader.take(CURRENT) is None
    for _ in range(20):
        assert leader.take(CURRENT).tolist() == other.take(CURRENT).tolist() == TAKEN
    assert other.take(CURRENT).tolist() == TAKEN
    leader.withdraw("tempod has died")
    assert leader.take(CURRENT).tolist() == TAKEN
    assert leader.take(CURRENT) is other.take(CURRENT) is None


@pytest.mark.parametrize(
    "rows",
    [
        None,
        [BETTER],
        [[], BETTER[1:]],
        [[], [0, 1, 2, 2, 0, 1]],
        [[], [0, 1, 2, 3, 4, 1]],
        [[], [0, 1, 2, 3, -1, 1]],
        [[], [0, 1, 2, 3, 0, 1.0]],
        [[], [0, 1, 2, 3, 0, [1]]],
    ],
)
def test_a_bad_placement_is_never_published(rows):
    leader, other = feeds()
    with pytest.raises(TempodError):
        leader.publish(rows)
    assert other.take(CURRENT) is None


def test_an_engine_that_has_changed_shape_keeps_its_own():
    leader, _ = feeds()
    leader.publish(TAKEN)
    assert leader.take(CURRENT[:, :4]) is None
    assert leader.take(CURRENT - 1) is None


@pytest.mark.parametrize(("max_moves", "expected"), [(3, TAKEN), (2, CURRENT.tolist())])
def test_the_bound_on_moves_holds_for_an_old_placement(max_moves, expected):
    leader, _ = feeds(max_moves)
    leader.publish(TAKEN)
    assert leader.take(CURRENT).tolist() == expected


# It waits for an order, so a rebalance that waited for it would never end.
FAKE_TEMPOCTL = """#!/bin/sh
cd "$(dirname "$0")"
while [ ! -e order ]; do sleep 0.02; done
for output; do :; done
. ./order
"""


def rebalance_while_tempoctl_changes(rank, folder):
    placer._PERIOD_S = placer._RETRY_S = 0.02
    session = start(rank, range(2), lambda: ENGINE)

    def rebalance():
        with ThreadPoolExecutor() as background:  # as vLLM's asynchronous EPLB does
            taken = background.submit(session.next_placement, CURRENT).result()
        both = [None, None]
        dist.all_gather_object(both, None if taken is None else taken.tolist())
        assert both[0] == both[1]
        return both[0]

    def order(script, outcome):
        if rank == 0:
            Path(folder, "next").write_text(script)
            os.replace(folder / "next", folder / "order")
        eventually(lambda: rebalance() == outcome)

    assert rebalance() is None
    good = f"echo '{json.dumps({'physical_to_logical_map': TAKEN})}' > \"$output\""
    for bad in ("exit 1", 'echo "{" > "$output"', "exec sleep 600"):
        placer._TIMEOUT_S = 1
        order(good, TAKEN)
        order(bad, None)
    session.close()


def test_tempoctl_feeds_a_group_that_never_waits(plugin_on, monkeypatch, tmp_path):
    (tmp_path / "tempoctl").write_text(FAKE_TEMPOCTL)
    (tmp_path / "tempoctl").chmod(0o755)
    monkeypatch.setenv("TEMPOCTL", str(tmp_path / "tempoctl"))
    monkeypatch.setenv("TEMPOD_PLACE", "1")
    on_ranks(2, rebalance_while_tempoctl_changes, tmp_path)


def test_the_command_carries_the_settings(plugin_on, monkeypatch):
    monkeypatch.setenv("TEMPOD_GROUP", "decode")
    monkeypatch.setenv("TEMPOD_PLACE_MAX_MOVES", "40")
    _, *arguments = placer.place_command(read_settings(), ENGINE, nodes=2)
    assert " ".join(arguments) == "place --json --group decode --max-moves 40 --groups 2"


def test_placements_are_opt_in(plugin_on):
    session = start(0, [0], lambda: ENGINE)
    assert session.next_placement(CURRENT) is None
    assert "tempod-place" not in [thread.name for thread in threading.enumerate()]
    session.close()


def test_the_search_leaves_the_engine_its_cores(monkeypatch):
    monkeypatch.setattr(placer, "_CORES", 1)
    script = "import os, sys; sys.exit(f'{len(os.sched_getaffinity(0))} core, nice {os.nice(0)}')"
    reasons = queue.Queue()
    search = placer.Placer([sys.executable, "-Sc", script], SimpleNamespace(withdraw=reasons.put))
    try:
        assert reasons.get(timeout=PATIENCE_S) == "1 core, nice 19"
    finally:
        search.stop()
