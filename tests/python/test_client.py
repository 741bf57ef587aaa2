import ctypes
import subprocess
import sys
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from ranks import on_ranks
from support import ROOT, run

import tempod
from tempod import _abi
from tempod._collectives import view_of

PHY2LOG = torch.tensor([0, 1, 2, 0, 3, 0])
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture
def open_client(library, tmp_path):
    clients = []

    def open_one(**changes):
        shape = {"rank": 0, "ranks": 2, "layers": 12, "experts": 4, "slots": 6, "device": "cpu"}
        clients.append(tempod.Client(launch="test", socket=tmp_path / "s", **shape | changes))
        for layer in range(11):
            clients[-1].set_placement(layer, PHY2LOG.roll(layer))
        return clients[-1]

    yield open_one
    for client in clients:
        client.close()


def some_ids(device="cpu"):
    return torch.randint(4, (64, 3), generator=torch.Generator().manual_seed(1)).to(device)


def test_importing_is_light():
    heavy = "{'torch', 'grpc', 'google', 'numpy'} & {name.split('.')[0] for name in sys.modules}"
    finished = run([sys.executable, "-c", f"import sys, tempod.plugins.settings; print({heavy})"])
    assert finished.stdout == "set()\n", finished.stderr


def test_structs_match_the_header(tmp_path):
    checks = ['#include "tempod.h"', f"static_assert(TEMPOD_ABI_VERSION == {_abi.ABI_VERSION});"]
    for struct in (_abi.Collectives, _abi.Config, _abi.Batch, _abi.Stats):
        name = f"tempod_{struct.__name__.lower()}"
        checks.append(f"static_assert(sizeof({name}) == {ctypes.sizeof(struct)});")
        for field, _ in struct._fields_:
            checks.append(
                f"static_assert(offsetof({name}, {field}) == {getattr(struct, field).offset});"
            )
    (tmp_path / "layout.cc").write_text("\n".join(checks))
    command = ["g++", "-fsyntax-only", f"-I{ROOT}/client/include", tmp_path / "layout.cc"]
    subprocess.run(command, check=True)


def test_a_missing_library_names_the_fix():
    code = "from tempod._abi import library; library()"
    finished = run([sys.executable, "-c", code], TEMPOD_LIBRARY="/nowhere/libtempod.so")
    assert "cannot load the client library" in finished.stderr
    assert "set TEMPOD_LIBRARY" in finished.stderr


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_every_layout_gives_the_same_replicas(open_client, device, dtype):
    client = open_client(device=device)
    ids = some_ids(device).to(dtype)
    slots = client.route(0, ids)
    assert slots.dtype == dtype
    assert torch.equal(PHY2LOG[slots.cpu()], ids.cpu().long())
    assert set(slots[ids == 0].tolist()) == {0, 3, 5}
    for same in (ids.T.contiguous().T, torch.cat([ids, ids], 1)[:, 3:]):
        assert torch.equal(client.route(0, same), slots)
    expanded = ids[:1].expand(64, 3)
    assert torch.equal(client.route(0, expanded), client.route(0, expanded.contiguous()))
    assert client.route(0, ids[:0]).shape == (0, 3)
    assert client.route(0, ids.new_tensor([[-1, 4]])).tolist() == [[-1, 4]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.route(0, torch.zeros(2, 2)), "must be .tokens, top_k. of int32 or int64"),
        (lambda c: c.route(0, some_ids()[0]), "ids is .3."),
        (lambda c: c.route(0, some_ids().to("meta")), "on meta"),
        (lambda c: c.route(11, some_ids()), "layer 11 has no placement"),
        (lambda c: c.route(2**32, some_ids()), "does not fit"),
        (lambda c: c.route(0, some_ids(), micro_batch=1), "micro_batch"),
        (lambda c: c.route(0, some_ids(), valid_tokens=torch.tensor(1)), "1 of torch.int32"),
        (lambda c: c.route(0, some_ids(), slot_counts=torch.zeros(5).int()), "6 of torch.int32"),
        (lambda c: c.route(0, some_ids(), weights=torch.ones(64, 2)), r"must be \[64, 3\] of"),
        (lambda c: c.route(0, some_ids(), weights=torch.ones(64, 3).double()), "float64"),
        (lambda c: c.route(0, some_ids(), weights=torch.ones(64, 3).to("meta")), "on meta"),
        (lambda c: c.set_placement(0, [0, 1, 2, 0, 0, 0]), "no slot for expert 3"),
        (lambda c: c.set_placement(0, PHY2LOG + 2**32), "one row of expert ids"),
        (lambda c: c.set_placement(0, PHY2LOG[None]), "one row of expert ids"),
        (lambda c: c.begin_step(-1), "negative"),
        (lambda c: c.end_step(), "no step is open"),
        (lambda c: c.close() or c.begin_step(1), "closed"),
    ],
)
def test_bad_calls_are_refused(open_client, call, message):
    with pytest.raises(tempod.BadArgumentError, match=message):
        call(open_client())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"slots": 7}, "do not divide"),
        ({"transport": "udp"}, "one of shm, grpc, reduce"),
        ({"device": "meta"}, "one of cpu, cuda"),
        ({"ranks_per_source": 2}, "pass process_group"),
        ({"tables_only": "é"}, "tables_only"),
    ],
)
def test_bad_configs_are_refused(open_client, change, message):
    with pytest.raises(tempod.BadArgumentError, match=message):
        open_client(**change)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_compiled_graph_follows_steps_and_placements(open_client, backend):
    client = open_client()
    compiled = torch.compile(
        lambda layer, ids: client.route(layer, ids) + 1, fullgraph=True, backend=backend
    )
    ids = some_ids()
    for step, layer in enumerate([*range(11), 0, 0]):  # more than the limit on recompiling
        client.set_placement(layer, PHY2LOG.roll(step))
        client.begin_step(step)
        slots = compiled(layer, ids) - 1
        assert torch.equal(slots, client.route(layer, ids))
        assert torch.equal(PHY2LOG.roll(step)[slots], ids)
        client.end_step()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_slot_counts_keep_their_place_among_other_writes(open_client, backend):
    client = open_client()

    def forward(ids, load, valid, on):
        load[1].fill_(7)
        client.route(0, ids, valid_tokens=valid, slot_counts=load[1], slot_counts_on=on)  # unused
        load[1].mul_(2)
        return client.route(0, ids, slot_counts=load[0], slot_counts_on=~on) + 1

    compiled = torch.compile(forward, fullgraph=True, backend=backend)
    ids, load, valid = some_ids(), torch.zeros(2, 6).int(), torch.tensor(10).int()
    counted = client.route(0, ids)[:10].flatten().bincount(minlength=6)
    for on in (True, False):
        assert torch.equal(compiled(ids, load, valid, torch.tensor(on)), client.route(0, ids) + 1)
        assert load[0].sum() == (0 if on else ids.numel())
        assert load[1].tolist() == (2 * (7 + counted * on)).tolist()


@pytest.mark.gpu
def test_a_captured_route_follows_placements(open_client):
    client = open_client(device="cuda")
    ids = some_ids("cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        slots = client.route(0, ids)
    for step in range(3):
        client.set_placement(0, PHY2LOG.roll(step))
        client.begin_step(step)
        graph.replay()
        client.end_step()
        assert torch.equal(PHY2LOG.roll(step)[slots.cpu()], ids.cpu())


@pytest.mark.parametrize("collective", ["broadcast", "reduce"])
def test_a_failed_collective_keeps_its_cause(open_client, monkeypatch, collective):
    group = mock.Mock(**{"rank.return_value": 0, "size.return_value": 2})
    monkeypatch.setattr(dist, "get_global_rank", lambda *_: 0)
    monkeypatch.setattr(dist, "broadcast", mock.Mock())
    monkeypatch.setattr(dist, "reduce", mock.Mock())
    getattr(dist, collective).side_effect = OSError("a peer has gone")
    client = open_client(ranks_per_source=2, process_group=group)
    with pytest.raises(tempod.TempodError) as raised:
        client.begin_step(8)
    assert str(raised.value.__cause__) == "a peer has gone"
    with pytest.raises(tempod.BadArgumentError, match="it must be rank 1 of 2"):
        open_client(rank=1, ranks_per_source=2, process_group=group)


def step_with_collectives(_, device):
    group = dist.new_group(backend="nccl" if device == "cuda" else "gloo")
    shape = {"rank": 0, "ranks": 1, "layers": 1, "experts": 4, "slots": 6, "device": device}
    stream = torch.cuda.Stream() if device == "cuda" else None  # engines do not use the default
    with (
        torch.inference_mode(),
        torch.cuda.stream(stream),
        mock.patch.object(dist, "reduce", wraps=dist.reduce) as reduce,
        tempod.Client(launch="test", transport="reduce", process_group=group, **shape) as client,
    ):
        client.set_placement(0, PHY2LOG)
        for step in range(1, 17):
            client.begin_step(step)
            assert torch.equal(PHY2LOG[client.route(0, some_ids(device)).cpu()], some_ids())
            client.end_step()
        assert reduce.call_count == 2
        assert reduce.call_args.args[0].sum() == some_ids().numel()  # it holds step 16 by now


@pytest.mark.parametrize("device", DEVICES)
def test_torchs_collectives_run_inside_a_step(plugin_on, device):
    on_ranks(1, step_with_collectives, device)


def standing_after(rank, route_on_rank_1, weights, **options):
    """Rank 0 passes `weights` plainly, and rank 1 in its own way."""
    shape = {"ranks": 2, "ranks_per_source": 2, "layers": 1, "experts": 4, "slots": 6}
    options |= {"rank": rank, "device": "cpu", "process_group": dist.group.WORLD}
    with tempod.Client(launch="test", **shape, **options) as client:
        client.set_placement(0, PHY2LOG)

        def route(weights, **more):
            return client.route(0, ids, weights=weights, valid_tokens=valid, **more)

        ids, valid = some_ids(), torch.tensor(60).int()
        ours = route_on_rank_1(route) if rank else route
        for step in range(1, 65):
            client.begin_step(step)
            ours(weights)
            client.end_step()
        return client.stats().same_step


def compare_weights(rank):
    def changed(change):
        return lambda route: lambda weights: route(change(weights))

    def doubled_in(row):
        return lambda weights: weights * (1 + (torch.arange(64) == row)[:, None])

    def compiled(change, **more):
        return lambda route: torch.compile(
            lambda weights: route(change(weights), **more), fullgraph=True, backend="aot_eager"
        )

    weights = torch.rand(64, 3, generator=torch.Generator().manual_seed(2))
    alike = weights[:1].repeat(64, 1)
    counts = torch.zeros(6).int()
    for number, (same_step_state, *case) in enumerate(
        [
            ("passed", changed(lambda w: w.T.contiguous().T), weights),
            ("passed", changed(lambda w: torch.cat([w, -w], 1)[:, :3]), weights.bfloat16()),
            ("passed", changed(lambda w: w[:1].expand(64, 3)), alike),
            ("passed", changed(doubled_in(60)), weights),  # padding
            ("latched", changed(doubled_in(59)), weights),
            ("latched", changed(doubled_in(0)), weights.half()),
            ("passed", compiled(torch.clone), weights),
            ("passed", compiled(torch.clone, slot_counts=counts), weights),
            ("latched", compiled(doubled_in(0)), weights),
        ]
    ):
        assert standing_after(rank, *case) == same_step_state, number
    with mock.patch.object(dist, "reduce") as reduce:
        assert standing_after(rank, changed(torch.clone), weights, tables_only="why") == "never"
    reduce.assert_not_called()


def test_ranks_compare_their_weights_in_any_layout(plugin_on):
    on_ranks(2, compare_weights)


@pytest.mark.gpu
def test_device_memory_is_viewed_without_a_copy():
    memory = torch.zeros(16, dtype=torch.uint8, device="cuda")
    view_of(memory.data_ptr(), 16, memory.device).fill_(1)
    assert memory.sum() == 16
