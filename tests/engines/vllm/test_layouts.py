"""In each way of splitting a model, ids follow tempod's table and the output does not change."""

import pytest
import torch.distributed as dist
from clients import same_step_state
from cpu_kernels import Experts, allow_micro_batches
from serving import Serving
from vllm.config import ParallelConfig
from vllm.distributed import get_dp_group, get_pp_group
from vllm.model_executor.layers.fused_moe import modular_kernel
from vllm.model_executor.layers.fused_moe import unquantized_fused_moe_method as unquantized
from vllm.model_executor.layers.fused_moe.prepare_finalize import no_dp_ep
from workers import ASYNC, SYNC, load


def whole_life(daemon, sources, counts_are_exact=True):
    def work(worker):
        serving = Serving(load(worker))
        pp = get_pp_group()
        group = f"default-pp{pp.rank_in_group}" if pp.world_size > 1 else "default"
        serving.wait_for_connections(daemon, group, sources)
        serving.warm_up()
        serving.follow_the_table()
        for idle_rank in range(get_dp_group().world_size):
            serving.serve(0 if get_dp_group().rank_in_group == idle_rank else 7)

        first_placement = serving.placement()
        serving.rebalance()
        assert serving.placement() != first_placement
        serving.follow_the_table()
        if counts_are_exact:
            serving.check_counts(daemon, group)

        if dist.get_rank() == 0:
            daemon.ask("policy", "uniform")
        serving.serve_until(lambda: not serving.picks_replica(0))
        return serving

    return work


def test_data_parallel(launch, daemon):
    launch(2, f"-dp 2 {SYNC}", whole_life(daemon, sources=2))


def test_data_parallel_over_collectives(launch, daemon, monkeypatch):
    monkeypatch.setenv("TEMPOD_TRANSPORT", "nccl")
    launch(2, f"-dp 2 {ASYNC}", whole_life(daemon, sources=1))


def test_tensor_parallel_ranks_hold_the_same_tokens(launch, daemon):
    launch(2, f"-tp 2 {ASYNC}", whole_life(daemon, sources=1))


def test_sequence_parallel_ranks_hold_a_chunk_each(launch, daemon):
    launch(4, f"-dp 2 -tp 2 {SYNC}", whole_life(daemon, sources=4))


def test_data_and_tensor_parallel_without_sequence_parallelism(launch, daemon, monkeypatch):
    monkeypatch.setattr(ParallelConfig, "use_sequence_parallel_moe", False)
    launch(4, f"-dp 2 -tp 2 {SYNC}", whole_life(daemon, sources=2))


def test_pipeline_stages_are_groups_of_their_own(launch, daemon):
    launch(4, f"-pp 2 -tp 2 {SYNC}", whole_life(daemon, sources=1))


def test_tokens_gathered_before_routing(launch, daemon, monkeypatch):
    """So vLLM runs a quantization method that brings no all-to-all."""

    def local_kernel(quant_config, moe_config, **_):
        local = no_dp_ep.MoEPrepareAndFinalizeNoDPEPModular()
        return modular_kernel.FusedMoEKernel(local, Experts(moe_config, quant_config))

    monkeypatch.setattr(unquantized, "make_unquantized_moe_kernel", local_kernel)
    monkeypatch.setattr(unquantized.UnquantizedFusedMoEMethod, "supports_internal_mk", False)

    def work(worker):
        serving = whole_life(daemon, sources=1, counts_are_exact=False)(worker)
        # The gathered padding and idle ranks' rows are compared too, and must be alike.
        serving.serve_until(lambda: same_step_state() != "probation")
        assert same_step_state() == "passed"

    launch(2, f"-dp 2 {SYNC}", work)


@pytest.mark.parametrize("tp", [1, 2])
def test_dual_batch_overlap(launch, daemon, tp):
    def work(worker):
        parallel = worker.parallel_config  # the launch line would want DeepEP
        parallel.enable_dbo = True
        allow_micro_batches()
        parallel.dbo_prefill_token_threshold = 16
        serving = Serving(load(worker))
        serving.wait_for_connections(daemon, "default", sources=2 * tp)
        serving.follow_the_table()
        serving.rebalance()
        assert [len(micro_batches) for micro_batches in serving.picks] == [2, 2, 2]
        serving.check_counts(daemon, "default")

    launch(2 * tp, f"-dp 2 -tp {tp} {SYNC}", work)
