"""Today's tempod serves the first release's ranks."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import fields_of
from scenario import COUNTS, HELLO, PLACEMENTS, STATIC_ROWS, STEPS
from support import recorded_bytes
from v1_ranks import GrpcRank, RefusedError, ShmRank
from waiting import eventually

over_both = pytest.mark.parametrize("attach", [ShmRank, GrpcRank])


def step_until(rank, condition):
    steps = itertools.count(1000)
    return eventually(lambda: condition() or rank.send_step(next(steps)))


@over_both
def test_a_recorded_rank_is_understood_and_gets_its_tables(daemon, attach):
    rank = attach(daemon)
    assert rank.protocol == 1
    rank.replay()
    eventually(lambda: daemon.group().connected[0].fallbacks)
    eventually(lambda: daemon.group().steps_recorded == STEPS)

    snapshot, group = daemon.snapshot(), daemon.group()
    assert fields_of(snapshot.group).items() >= HELLO.items()
    assert [list(each.phy2log) for each in snapshot.placements] == PLACEMENTS
    assert [list(layer.logical_count) for layer in group.counts] == [
        [STEPS * sum(counts) for counts in zip(*micro_batches, strict=True)]
        for micro_batches in zip(*COUNTS, strict=True)
    ]
    [seen] = group.connected
    assert (seen.protocol, seen.client_version, seen.engine) == (1, "0.1.0", HELLO["engine"])
    assert (seen.layers_on_table, seen.fallbacks) == (3, 1)

    step_until(rank, lambda: rank.rows() == STATIC_ROWS)
    update = rank.update()
    assert (update.lease_ms, update.sample_every, update.wants_times) == (60000, 1, False)
    assert daemon.status().refusals_total == 0


def test_the_reply_is_the_recorded_one(daemon):
    assert ShmRank(daemon).reply == recorded_bytes("reply.hex")


@over_both
def test_a_rank_may_speak_for_several(daemon, attach):
    shape = {"ranks": 12, "ranks_per_node": 12, "ranks_per_source": 2, "ranks_per_reporter": 6}
    rank = attach(daemon, rank=6, baseline=0, **shape)
    assert rank.protocol == 1
    assert fields_of(daemon.snapshot().group).items() >= shape.items()


@over_both
def test_its_times_reach_an_experiment(daemon, attach):
    rank = attach(daemon)
    rank.replay()
    step_until(rank, lambda: rank.rows() == STATIC_ROWS)
    spells = daemon.experiment(first="nearest", second="static", spell_ms=50)
    # The recorded times name versions of another tempod, and may count in an early spell.
    timed = (each.steps[0] for each in spells if each.pair > 0 and each.steps)
    steps = itertools.count(10**6)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(next, timed)

        def send():
            step, update = next(steps), rank.update()
            rank.send_step(step)
            if update.wants_times:
                rank.send_time(step, update.version, 7000)

        eventually(lambda: first.done() or send())
    seen = first.result()
    assert (seen.least_tokens_per_rank, seen.mean_us, seen.mean_group_tokens) == (16, 7, 100)


@over_both
def test_a_later_client_is_served_by_a_protocol_that_both_speak(daemon, attach):
    unknown_field = bytes([0xF8, 0x3F, 0x01])
    rank = attach(daemon, addition=unknown_field, protocol=1000)
    assert rank.protocol == daemon.status().protocol == daemon.group().connected[0].protocol


def test_a_later_kind_of_message_is_skipped(daemon):
    rank = GrpcRank(daemon)
    rank.outbox.put(bytes([0xFA, 0x3F, 0x00]))
    rank.replay()
    eventually(lambda: daemon.group().steps_recorded == STEPS)


@over_both
@pytest.mark.parametrize(
    ("oldest", "newest", "fix"), [(999, 1000, "upgrade tempod"), (0, 0, "upgrade the client")]
)
def test_a_client_with_no_protocol_in_common_is_told_both_ranges(
    daemon, attach, oldest, newest, fix
):
    ours = daemon.status().protocol
    cause = f"the client speaks protocols {oldest} to {newest} and tempod speaks 1 to {ours}; {fix}"
    with pytest.raises(RefusedError, match=cause):
        attach(daemon, oldest_protocol=oldest, protocol=newest)
    assert cause in daemon.status().refusals[0]
