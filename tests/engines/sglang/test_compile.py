"""torch.compile traces the plugin's hooks, which then must not need Python to follow a table."""

from unittest import mock

import pytest
import torch
from launch import EPLB, REPLICAS, is_first_replica, launch, take_cuda_branch
from sglang.srt.eplb.expert_distribution import get_global_expert_distribution_recorder
from sglang.srt.layers.moe import topk
from tiny_model import EXPERTS, TOP_K

LAYER = 2
VALID = 60
IDS = torch.arange(64 * TOP_K, dtype=torch.int32).view(64, TOP_K) % EXPERTS


@pytest.mark.parametrize("on_cuda", [False, True], ids=["cpu-branch", "cuda-branch"])
@pytest.mark.parametrize(
    "flags", [EPLB, f"{REPLICAS} --ep-dispatch-algorithm dynamic"], ids=["recorded", "plain"]
)
def test_one_graph_follows_tables_and_records_the_load(model, daemon, flags, on_cuda):
    def work(rank):
        graphs, recorder = [], get_global_expert_distribution_recorder()

        def backend(graph, inputs):
            graphs.append(graph)
            return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

        @torch.compile(backend=backend, fullgraph=True)
        def route(ids, valid):
            router = rank.routers[LAYER]
            _, info = router.routing_inputs()
            return topk.build_precomputed_topk_output(
                torch.ones(ids.shape),
                ids,
                router.topk_config,
                LAYER,
                num_token_non_padded=valid,
                expert_location_dispatch_info=info,
            ).topk_ids

        def planted():
            with (
                torch.compiler.set_stance("default"),
                mock.patch.object(topk, "_is_cuda", on_cuda),
                recorder.with_current_layer(LAYER),
            ):
                load = recorder.get_current_pass_count_buffer()
                before = None if load is None else load.clone()
                slots, padding = route(IDS, torch.tensor(VALID).int()).long().split(VALID)
            assert rank.placement()[LAYER][slots].tolist() == IDS[:VALID].tolist()
            assert (padding == -1).all()
            if flags == EPLB:
                added = torch.bincount(slots.flatten(), minlength=len(load))
                assert (load - before).tolist() == added.tolist()
            return is_first_replica(slots, rank.placement()[LAYER])

        assert not planted()
        rank.reach_planted_table()
        assert planted()
        [graph] = graphs
        assert "tempod.route" in graph.code

    launch(model, flags, work)


def test_the_engines_own_compiled_mapper_survives_a_decline(model, monkeypatch):
    monkeypatch.setenv("TEMPOD", "on")
    monkeypatch.setenv("TEMPOD_TRANSPORT", "misspelt")

    def work(rank):
        with torch.compiler.set_stance("default", force_backend="aot_eager"):
            rank.prefill()
        assert rank.routed_by_engine()

    launch(model, EPLB, work, before=take_cuda_branch)
