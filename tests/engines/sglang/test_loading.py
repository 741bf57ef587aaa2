"""Loaders that do not follow the placement, which make SGLang wrong without a word of its own."""

import contextlib
import itertools
import json
import logging
from logging.handlers import BufferingHandler
from unittest import mock

import pytest
import tiny_gpt_oss
import torch
import torch.distributed as dist
from forked import on_forked_ranks
from launch import EPLB, REPLICAS, Rank, gathered, launch, launch_line
from sglang.srt.layers.moe.fused_moe_triton.layer import FusedMoE
from sglang.srt.layers.quantization import mxfp4
from sglang.srt.layers.quantization.modelopt_quant import (
    ModelOptNvFp4FusedMoEMethod,
    _input_scale_to_local_experts,
)
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_exec
from tiny_model import EXPERTS, LAYERS, MOE_LAYERS, SLOTS

from tempod import TempodError
from tempod.plugins.decline import UnsupportedError

GPT_OSS = "--dtype bfloat16 --attention-backend intel_amx"
BACKWARDS = list(range(EXPERTS))[::-1]
EVERY_EXPERT = set(itertools.product(MOE_LAYERS, range(EXPERTS)))


def placed(row, layers=LAYERS):
    rows = json.dumps({"physical_to_logical_map": [row] * layers}, separators=(",", ":"))
    return f"--init-expert-location {rows}"


@pytest.fixture
def said(monkeypatch):
    """`said()` gives the one line that the plugin logged."""
    monkeypatch.setenv("TEMPOD", "on")
    log = BufferingHandler(10)
    monkeypatch.setattr(logging.getLogger("tempod"), "handlers", [log])

    def line():
        [record] = log.buffer
        return record.getMessage()

    return line


@pytest.fixture
def gpt_oss(tmp_path, monkeypatch):
    # What follows the load is for a GPU's kernels.
    monkeypatch.setattr(mxfp4.Mxfp4MoEMethod, "process_weights_after_loading", lambda *_: None)
    return tiny_gpt_oss.TinyGptOss(tmp_path)


def experts_of(rank):
    return [each for each in rank.runner.model.modules() if isinstance(each, FusedMoE)]


def test_gpt_oss_in_another_order_is_called_wrong(gpt_oss, said):
    def work(rank):
        [experts] = experts_of(rank)
        held = [e for each in gathered(experts.w13_weight[:, 0, 0].tolist()) for e in each]
        assert held == sorted(BACKWARDS)
        assert rank.placement().tolist() == [BACKWARDS]
        assert "ignores the expert placement, so tokens reach the wrong experts, with or" in said()
        assert "leave out --ep-num-redundant-experts and --init-expert-location" in said()

    launch(gpt_oss, f"{GPT_OSS} {placed(BACKWARDS, tiny_gpt_oss.LAYERS)}", work)


def test_gpt_oss_is_not_told_to_add_replicas(gpt_oss, said):
    def work(rank):
        assert "so this model can have no replicas" in said()

    launch(gpt_oss, f"{GPT_OSS} --enable-eplb", work)


def test_gpt_oss_with_replicas_says_why_it_cannot_load(gpt_oss, said):
    line = launch_line(gpt_oss, f"{GPT_OSS} {EPLB}")

    def work(number):
        load_plugins()
        with pytest.raises(TempodError, match="cannot fill redundant slots") as raised:
            Rank(gpt_oss, line, number)
        assert "size of tensor" in str(raised.value.__cause__)
        dist.barrier()

    on_forked_ranks(2, work)


def load_in_equal_runs(rank):
    """As SGLang loads gpt-oss in Quark's format, and here for the last layer alone."""
    by_placement = FusedMoE._weight_loader_expert_ids

    def by_rank(experts, param, expert):
        if experts.layer_id != MOE_LAYERS[-1]:
            return by_placement(experts, param, expert)
        owner, slot = divmod(expert, EXPERTS // 2)
        return [slot] if owner == rank else []

    FusedMoE._weight_loader_expert_ids = by_rank


def make_no_redundant_slots(rank):
    """As SGLang builds Step-3 and Ring-linear."""
    build = FusedMoE.__init__
    FusedMoE.__init__ = lambda self, num_experts, **rest: build(self, EXPERTS, **rest)


def test_any_loader_that_passes_the_placement_by_is_declined(model, said):
    def work(rank):
        assert "ignores the expert placement, so tokens reach the wrong experts" in said()
        with pytest.raises(AssertionError, match="not close"):
            rank.prefill()

    launch(model, EPLB, work, before=load_in_equal_runs)


def test_a_model_without_slots_for_its_replicas_is_declined(model, said):
    def work(rank):
        assert "makes no slots for redundant experts, so tokens reach the wrong experts" in said()

    launch(model, EPLB, work, before=make_no_redundant_slots)


def test_made_up_weights_need_no_placement(model, daemon):
    launch(model, f"{EPLB} --load-format dummy", Rank.await_connection)


@pytest.mark.parametrize("reordered", [False, True])
def test_nvfp4_activation_scales_must_be_each_slots_own(model, reordered):
    row = (2 * (BACKWARDS if reordered else sorted(BACKWARDS)))[:SLOTS]

    def work(rank):
        from tempod.plugins.sglang.loading import require_placed_experts

        # The parameter is NVFP4's, and SGLang fills and slices it. Its kernels need a GPU.
        experts = experts_of(rank)[-1]
        loaded = experts.w2_input_scale = torch.nn.Parameter(torch.ones(SLOTS), False)
        experts.quant_config = mock.Mock(**{"get_name.return_value": "modelopt_fp4"})
        loaded._sglang_require_global_experts = True
        for expert in range(EXPERTS):
            experts.weight_loader(
                loaded, torch.tensor(expert + 1.0), "w2_input_scale", "w2", expert
            )
        by_slot = _input_scale_to_local_experts(loaded, SLOTS // 2, SLOTS, rank.number)
        experts_in_slots = [scale - 1 for each in gathered(by_slot.tolist()) for scale in each]
        assert (experts_in_slots != row) == reordered

        for name, scales, wrong in [
            ("w2_input_scale_quant", by_slot, reordered),
            ("mega_l2_act_scales", by_slot, reordered),
            ("w2_input_scale_quant", loaded.max(), False),
            ("w2_input_scale_quant", torch.ones_like(by_slot), False),  # made for each token
        ]:
            declined = pytest.raises(UnsupportedError, match="leave out --init-expert-location")
            with (
                mock.patch.object(experts, name, 1 / scales, create=True),
                declined if wrong else contextlib.nullcontext(),
            ):
                require_placed_experts(rank.runner, MOE_LAYERS, EVERY_EXPERT)

    launch(model, f"{REPLICAS} {placed(row)}", work)


def test_scales_that_a_rebalance_would_leave_behind_are_declined(model):
    def work(rank):
        from tempod.plugins.sglang.loading import require_placed_experts

        assert isinstance(ModelOptNvFp4FusedMoEMethod._is_cutedsl_v2_standard, property)
        experts_of(rank)[0].quant_method._is_cutedsl_v2_standard = True
        with pytest.raises(UnsupportedError, match="wrong after a rebalance"):
            require_placed_experts(rank.runner, MOE_LAYERS, EVERY_EXPERT)
        with get_exec().moe.override(enable_eplb=False):
            require_placed_experts(rank.runner, MOE_LAYERS, EVERY_EXPERT)

    launch(model, EPLB, work)
