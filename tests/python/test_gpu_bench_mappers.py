"""The kernel and step benchmarks: their checks catch wrong results, and their verdicts."""

from contextlib import closing

import pytest
from gpu import kernel_bench, mappers, peers, same_step_bench, step_bench
from gpu.device import Cpu, Gpu
from gpu.errors import BenchError
from gpu.kernel_bench import Timing
from gpu.layers import make_layers
from gpu.rank import Rank
from gpu.solver import Search, count


@pytest.fixture
def layers():
    return make_layers(Cpu(), layers=2, experts=256, skew="skewed", tokens=40)


@pytest.fixture
def tempod(layers):
    with closing(Rank(Cpu(), layers.placements)) as rank:
        yield mappers.Tempod(layers, rank)


def test_skewed_picks_are_skewed_and_uniform_ones_are_not():
    def hottest(skew):
        return count(make_layers(Cpu(), 1, 896, skew, 4096).ids.numpy(), 896).max()

    assert hottest("skewed") > 4000
    assert hottest("uniform") < 80


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda mapper: mapper.slots[1][3].fill_(-1), "without a slot"),
        (lambda mapper: mapper.slots[1].copy_(mapper.slots[1].roll(1)), "wrong expert"),
        (lambda mapper: mapper.map(0), "miscounted"),
    ],
)
def test_a_wrong_result_is_caught(layers, tempod, spoil, message):
    with_slots = mappers.TempodWithSlots(layers, tempod.rank)
    for mapper in (tempod, with_slots, peers.SglangDynamic(layers, peers.engine_maps(layers))):
        mapper.check(mapper.map_all)
        with pytest.raises(BenchError, match=message):
            mapper.check(lambda mapper=mapper: (mapper.map_all(), spoil(mapper)))


def test_slots_that_go_uncounted_are_caught(layers, tempod):
    mapper = mappers.TempodWithSlots(layers, tempod.rank)
    mapper.recording.fill_(False)
    with pytest.raises(BenchError, match="tempod-slots miscounted the slots"):
        mapper.check(mapper.map_all)


def test_a_kernel_that_does_not_search_is_caught_and_only_a_step_searches(layers):
    with closing(Rank(Cpu(), layers.placements, same_step=True)) as rank:
        mapper = mappers.SameStep(layers, rank, Search(same_step_bench.COST, 0))
        mapper.check(mapper.map_all)
        searched = mapper.slots[0].clone()
        mapper.map_all()
        assert not mapper.slots[0].equal(searched)
        with mapper.serving():
            mapper.map_all()
        assert mapper.slots[0].equal(searched)

        rank.set_tables(0, mapper.shares)
        with pytest.raises(BenchError, match="did not follow the solver's plan"):
            mapper.check(mapper.map_all)


@pytest.mark.parametrize(
    ("decode_us", "prefill_us", "verdicts"),
    [(3.5, 12, [True, True]), (3.6, 12, [False, True]), (3.5, 12.1, [True, False])],
)
def test_same_step_verdicts(decode_us, prefill_us, verdicts):
    cases = [(256, "warm", decode_us), (8192, "warm", prefill_us)]
    cases += [(16384, "warm", 99), (256, "cold", 99)]
    timings = [Timing(256, "uniform", n, c, {"gather": 1, "same-step": us}) for n, c, us in cases]
    assert [target.met for target in same_step_bench.targets(timings, "warm", 8192)] == verdicts


def test_a_table_that_does_not_change_is_caught(layers, tempod):
    first, last = step_bench.FIRST, step_bench.LAST
    tables = {
        first: step_bench.one_replica_shares(layers, 0),
        last: step_bench.one_replica_shares(layers, -1),
    }
    for group_tokens in tables:
        tempod.rank.set_tables(group_tokens, tables[first])
    with pytest.raises(BenchError, match="did not route by the table"):
        step_bench.check_burst(Cpu(), tempod, tempod.map_all, (first, last), tables)


def test_the_library_reports_the_clients_errors(tempod):
    with pytest.raises(BenchError, match="no step is open"):
        tempod.rank.end_step()


def test_verdicts_follow_the_fastest_recorder_and_only_small_batches_meet_the_floor():
    def verdicts(tokens, tempod_us):
        others = {"empty": 0.5, "gather": 1, "sglang-dynamic": 20, "sglang-static": 3, "vllm": 2.5}
        timings = [
            Timing(256, "uniform", 1, "warm", {"tempod": 1.5, **others}),
            Timing(256, "uniform", tokens, "warm", {"tempod": tempod_us, **others}),
            Timing(256, "uniform", tokens, "cold", {"tempod": 99, **others}),
        ]
        return [target.met for target in kernel_bench.targets(timings, "tempod", "warm")]

    assert verdicts(256, 2.0) == [True, True]
    assert verdicts(256, 2.1) == [True, False]
    assert verdicts(512, 2.6) == [False, True]


@pytest.mark.parametrize(("late_tries", "holds"), [(0, 1), (2, 3), (99, 6)])
def test_a_sample_counts_only_if_the_host_was_ahead(late_tries, holds):
    tried = []

    class LateHost(Gpu):
        def __init__(self):
            pass

        def time_behind_spin(self, work, cycles):
            tried.append(cycles)
            return 7.0 if len(tried) > late_tries else None

    if late_tries < holds:
        assert LateHost().time_us(list) == 7.0
    else:
        with pytest.raises(BenchError, match="the host waited"):
            LateHost().time_us(list)
    assert tried == [Gpu.SHORTEST_SPIN_CYCLES * 4**retry for retry in range(holds)]
