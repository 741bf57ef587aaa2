"""tempod's mapper beside vLLM's Triton kernel, and inside a compiled graph."""

import runpy
from unittest import mock

import torch
from serving import Serving
from tiny_model import EXPERTS, HIDDEN
from vllm.compilation.caching import aot_compile_hash_factors
from vllm.model_executor.layers.fused_moe.router import base_router
from vllm.platforms import current_platform
from workers import SYNC, load


def vllms_gpu_mapper():
    with mock.patch.object(current_platform, "is_cuda_alike", lambda: True):
        return runpy.run_path(base_router.__file__)["eplb_map_to_physical_and_record"]


def test_experts_and_their_load_match_vllms_kernel(launch):
    def work(worker):
        serving = Serving(load(worker))
        serving.rebalance()
        router, phy2log = serving.layers[1].router, serving.maps.physical_to_logical_map[1]
        state, their_mapper = router.eplb_state, vllms_gpu_mapper()

        def theirs(ids):
            maps = (state.logical_to_physical_map, state.logical_replica_count)
            counted = (state.should_record_tensor, state.num_unpadded_tokens_tensors[0])
            return their_mapper(ids, state.expert_load_view, *maps, *counted)

        def outcome(mapper, ids):
            state.expert_load_view.zero_()
            slots = mapper(ids)
            load = torch.zeros(EXPERTS).index_add(0, phy2log, state.expert_load_view.float())
            experts = torch.where(slots < 0, slots, phy2log[slots])
            return experts.tolist(), load.tolist(), slots.dtype, slots.is_contiguous()

        ids = torch.randint(-1, EXPERTS, [50, 4], generator=torch.Generator().manual_seed(1))
        for batch in (ids, ids.int(), ids[:, ::2], ids.T, ids[:0]):
            for record, valid in ((True, 50), (True, 3), (True, 0), (False, 50)):
                state.should_record_tensor.fill_(record)
                state.num_unpadded_tokens_tensors[0].fill_(valid)
                assert outcome(router._apply_eplb_mapping, batch) == outcome(theirs, batch)

    launch(2, f"-tp 2 {SYNC}", work)


def test_a_graph_made_at_start_up_follows_later_tables_and_placements(launch, daemon):
    def work(worker):
        cache_key = aot_compile_hash_factors(worker.vllm_config)
        load(worker)
        assert aot_compile_hash_factors(worker.vllm_config) != cache_key

        torch.compiler.set_stance("default")
        graphs = []
        router = worker.model_runner.model.moe_layers[2].router
        select = torch.compile(
            router.select_experts, fullgraph=True, backend=lambda g, _: graphs.append(g) or g
        )
        inputs = torch.zeros(EXPERTS, HIDDEN), torch.eye(EXPERTS)
        select(*inputs)
        serving = Serving(worker)
        for _ in range(2):
            serving.follow_the_table()
            phy2log = serving.placement()[2]
            assert select(*inputs)[1][:, 0].tolist() == [phy2log.index(e) for e in range(EXPERTS)]
            serving.rebalance()
        [graph] = graphs
        assert "torch.ops.tempod.route" in graph.code

    launch(2, f"-dp 2 {SYNC}", work)
