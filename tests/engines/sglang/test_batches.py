"""What is counted, and where, in the batches that are not plain."""

import copy

import torch
from launch import (
    ALL_TO_ALL,
    EPLB,
    counted,
    gathered,
    launch,
    take_cuda_branch,
)
from sglang.benchmark import model_batch
from sglang.srt.eplb.expert_distribution import get_global_expert_distribution_recorder
from sglang.srt.layers.moe import topk
from sglang.srt.layers.moe.hash_topk import HashTopK
from sglang.srt.speculative.eagle_info import EagleVerifyInput
from sglang.srt.speculative.spec_info import spec_scale_global_num_tokens
from tiny_model import EXPERTS, HIDDEN, MOE_LAYERS, TOP_K

from tempod import Client
from tempod.plugins.session import Session

# As DeepSeek is served. A batch then knows no other rank's number of tokens.
NO_GATHER = f"{EPLB} {ALL_TO_ALL} --moe-dense-tp-size 1 --enable-dp-lm-head"


def watch(method, owner=Client):
    """The arguments of each later call to a method."""
    calls, original = [], getattr(owner, method)

    def watched(client, *args, **kwargs):
        calls.append((*args, *kwargs.values()))
        return original(client, *args, **kwargs)

    setattr(owner, method, watched)
    return calls


def during_a_pass(rank, action):
    """Runs `action` inside a step, as a model's own code would. Returns its result."""
    results = []
    hook = rank.runner.model.model.embed_tokens.register_forward_hook(
        lambda *_: results.append(action())
    )
    rank.prefill()
    hook.remove()
    return results[0]


def allow_a_draft(rank):
    resolve = model_batch.resolve_model_execution_configs
    model_batch.resolve_model_execution_configs = lambda configs: resolve(
        dict.fromkeys(model_batch.ModelRole, *configs.values())
    )


def load_draft(target):
    settings = target.mem_fraction_static, target.gpu_id, target.dist_port, target.server_args
    return type(target)(target.model_config, *settings, is_draft_worker=True)


def router_inputs(tokens):
    torch.manual_seed(0)
    return torch.randn(tokens, HIDDEN), torch.randn(tokens, EXPERTS)


def test_an_idle_rank_takes_part_in_the_step(model, daemon):
    def work(rank):
        rank.await_connection()
        steps = watch("step", Session)
        rank.prefill([20] if rank.number else [5, 6])
        rank.idle() if rank.number else rank.prefill([7])
        assert steps == [(31,), (7,)]
        assert counted(daemon, steps=2)[1].sum() == 38 * TOP_K

    launch(model, NO_GATHER, work, before=take_cuda_branch)


def test_a_verify_pass_counts_every_draft_token(model):
    def work(rank):
        from tempod.plugins.sglang.serving import Serving

        servings, step = [], Serving.step
        Serving.step = lambda self, batch: servings.append((self, batch)) or step(self, batch)
        rank.prefill([5, 6, 7] if rank.number else [5, 6])
        steps = watch("step", Session)
        rank.decode()
        serving, batch = servings[-1]
        # A rank with no requests verifies too, with this input.
        batch.spec_info = EagleVerifyInput.create_idle_input(1, 3, 4, "cpu")
        serving.step(batch)
        own_count, _ = spec_scale_global_num_tokens(batch.spec_info, [2, 3], [2, 3])
        batch.dp_spec_prefill_coordination_applied = True
        serving.step(batch)
        assert steps == [(5,), (20,), (0,)] and sum(own_count) == 20

    launch(model, NO_GATHER, work, before=take_cuda_branch)


def test_padding_is_neither_counted_nor_dispatched(model, daemon):
    def work(rank):
        rank.await_connection()
        rank.prefill([7])  # two ranks split it, so it grows to 8
        assert [len(route.slots) for route in rank.routes] == [4] * len(MOE_LAYERS)
        padded = [(route.slots < 0).all(1).sum().item() for route in rank.routes]
        assert padded == [rank.number] * len(MOE_LAYERS)
        heard = counted(daemon, steps=1)
        assert heard[1].sum() == 7 * TOP_K
        assert heard.tolist() == sum(gathered(rank.counts())).tolist()

    launch(
        model,
        f"{EPLB} --moe-a2a-backend deepep --deepep-mode normal",
        work,
        before=take_cuda_branch,
    )


def test_overlapped_halves_are_micro_batches(model, daemon):
    def work(rank):
        rank.await_connection()
        routes = watch("route")
        rank.prefill([16, 17])
        halves = [(layer, len(ids), half) for layer, ids, half, *_ in routes]
        assert halves == [(layer, 16 + half, half) for layer in MOE_LAYERS for half in (0, 1)]
        assert counted(daemon, steps=1).tolist() == sum(gathered(rank.counts())).tolist()
        rank.reach_planted_table()

    launch(model, f"{NO_GATHER} --enable-two-batch-overlap", work, before=take_cuda_branch)


def test_warm_up_and_drafts_are_not_counted(model, daemon):
    def work(rank):
        rank.await_connection()
        x, logits = router_inputs(32)
        experts = logits.topk(TOP_K).indices.sort().values

        # Warm-up and capture call the model directly.
        with get_global_expert_distribution_recorder().with_current_layer(1):
            slots = rank.routers[1](x, logits).topk_ids.long()
        assert rank.placement()[1][slots].sort().values.equal(experts)

        # This draft's layers have the same numbers as the target's.
        modules = load_draft(rank.runner).model.modules()
        draft = next(each for each in modules if isinstance(each, topk.TopK))
        with get_global_expert_distribution_recorder().disable_this_region():
            ids = during_a_pass(rank, lambda: draft(x, logits).topk_ids)
        assert ids.sort().values.tolist() == experts.tolist()
        counts = rank.counts()

        target = rank.runner
        rank.use(copy.copy(target))
        rank.runner.is_draft_worker, rank.runner.eplb_manager = True, None
        rank.prefill()
        rank.use(target)
        rank.prefill()
        assert counted(daemon, steps=2).tolist() == (counts + rank.counts()).tolist()

    launch(model, EPLB, work, before=allow_a_draft)


def test_hash_routers_follow_the_table_and_skip_padding(model, daemon, monkeypatch):
    monkeypatch.setenv("SGLANG_OPT_USE_FUSED_HASH_TOPK", "0")

    def work(rank):
        rank.await_connection()
        router = HashTopK(TOP_K, EXPERTS, vocab_size=64, layer_id=2)
        inputs = *router_inputs(64), torch.arange(64), torch.tensor(40)

        def route():
            with get_global_expert_distribution_recorder().with_current_layer(2):
                return router(*inputs).topk_ids.long()

        during_a_pass(rank, route)
        hashed = counted(daemon, steps=1) - rank.counts()
        assert hashed[2].tolist() == [40 * TOP_K // EXPERTS] * EXPERTS
        rank.reach_planted_table()
        slots = during_a_pass(rank, route)
        assert slots[:40].tolist() == router.tid2eid[:40].tolist()  # the first replicas
        assert (slots[40:] == -1).all()

    launch(model, EPLB, work)
