"""Same-step dispatch in SGLang's own forward pass. Every pass also checks its logits."""

import os
import signal
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from clients import not_searching, note_weights, same_step_state, searching, the_client
from launch import ALL_TO_ALL, EPLB, REPLICAS, gathered, launch, take_cuda_branch
from sglang.srt.layers.moe import topk
from sglang.srt.runtime_context import get_parallel
from tiny_model import MOE_LAYERS, TOP_K
from torch._inductor import config as inductor

# So that chance decides which experts are active, and searching pays.
FEW = (2,)


def take_cpu_branch(rank):
    pass


@pytest.mark.parametrize("mode", ["", "--attn-dp-size 2"], ids=["tensor-parallel", "gathered"])
def test_logits_hold_through_policies_a_rebalance_and_tempods_death(model, default_daemon, mode):
    def work(rank):
        def serve_until(condition):
            def holds():
                ours, theirs = gathered([route.slots.tolist() for route in rank.routes])
                assert ours == theirs
                return condition()

            for _ in range(5):
                rank.serve_until(holds, FEW)

        def operator(*command):
            if rank.number == 0:
                default_daemon.ask(*command)

        manager = rank.runner.eplb_manager
        manager.disable_rebalance("until same-step runs")
        serve_until(searching)
        rank.serve_until(lambda: default_daemon.group()["same_step"]["state"] == "active", FEW)
        for _ in range(3):
            rank.decode()
        if mode:
            rank.idle() if rank.number else rank.prefill([4])
        operator("policy", "tempo")
        serve_until(not_searching)
        operator("policy", "default")
        serve_until(searching)

        first = rank.placement()
        manager.enable_rebalance()
        rank.serve_until(lambda: (rank.placement() != first).any(1)[MOE_LAYERS].all(), FEW)
        manager.disable_rebalance("to keep this placement")
        for _ in range(16):
            rank.prefill(FEW)
        serve_until(searching)

        dist.barrier()
        if rank.number == 1:
            os.kill(default_daemon.pid, signal.SIGKILL)
        serve_until(not_searching)
        assert same_step_state() == "passed"

    pace = "--eplb-rebalance-num-iterations 4 --eplb-rebalance-layers-per-chunk 1"
    launch(model, f"{EPLB} {pace} {mode}", work, before=take_cuda_branch)


@pytest.mark.parametrize(
    ("flags", "branch"),
    [
        pytest.param(EPLB, take_cuda_branch, id="map-and-record"),
        pytest.param(f"{REPLICAS} --ep-dispatch-algorithm dynamic", take_cuda_branch, id="mask"),
        pytest.param(EPLB, take_cpu_branch, id="map"),
    ],
)
def test_each_mapper_is_given_the_routers_own_weights(model, flags, branch):
    def work(rank):
        given, made = note_weights(), []
        for router in rank.routers.values():
            router.register_forward_hook(lambda _, __, out: made.append(out.topk_weights))
        rank.prefill()
        assert len(given) == len(MOE_LAYERS)
        assert [each.data_ptr() for each in given] == [each.data_ptr() for each in made]

    launch(model, flags, work, before=branch)


def test_a_fused_shared_experts_weight_is_left_out_without_a_copy(model):
    def work(rank):
        given, router = note_weights(), rank.routers[1]
        config = mock.Mock(
            top_k=TOP_K + 1, num_shared_topk_slots=1, fused_shared_experts_scaling_factor=None
        )
        ids, weights = torch.tensor([[0, 1, 8]] * 4), torch.rand(4, TOP_K + 1)
        _, info = router.routing_inputs()
        topk._post_process_topk_ids(ids, weights, config, None, 1, None, info)
        [view] = given
        assert view.data_ptr() == weights.data_ptr() and view.equal(weights[:, :TOP_K])

    launch(model, EPLB, work, before=take_cuda_branch)


def test_a_router_that_is_slightly_off_on_one_rank_holds_all_back(model, default_daemon):
    def work(rank):
        if rank.number == 1:
            rank.runner.model.model.layers[MOE_LAYERS[-1]].mlp.gate.weight.data *= 1 + 1e-6

        def latched():
            assert same_step_state() != "passed" and not_searching()
            return default_daemon.group()["same_step"]["state"] == same_step_state() == "latched"

        rank.await_connection()
        rank.serve_until(latched, FEW)

    launch(model, EPLB, work, before=take_cuda_branch)


def tune_on_rank_1(rank):
    inductor.max_autotune = rank == 1


@pytest.mark.parametrize(
    ("flags", "before", "words"),
    [
        ("--enable-torch-compile", take_cuda_branch, "--enable-torch-compile"),
        ("", tune_on_rank_1, "max_autotune"),
    ],
    ids=["compiled", "one-rank-tunes"],
)
def test_modes_that_drift_keep_tables(model, default_daemon, flags, before, words):
    def work(rank):
        given = note_weights()
        rank.serve_until(lambda: rank.number or the_client().stats().layers_on_table, FEW)
        assert same_step_state() == "never" and not_searching()
        assert set(given) == {None}
        shown = default_daemon.group()["same_step"]
        assert shown["state"] == "unavailable" and words in shown["note"]

    launch(model, f"{EPLB} {flags}", work, before=before)


def test_context_parallelism_is_a_cause_of_drift(model):
    def work(rank):
        from tempod.plugins.sglang.describe import divergence_of_launch

        assert divergence_of_launch() is None
        for size in ("attn_cp_size", "dcp_size"):
            with mock.patch.object(type(get_parallel()), size, 2, create=True):
                assert "context parallelism" in divergence_of_launch()

    launch(model, EPLB, work)


def test_ranks_with_their_own_tokens_pass_no_weights(model):
    def work(rank):
        given = note_weights()
        rank.prefill()
        assert given == [None] * len(MOE_LAYERS)
        assert same_step_state() == "never"

    launch(model, f"{EPLB} {ALL_TO_ALL}", work, before=take_cuda_branch)
