"""When the plugin cannot serve, it says why in one line and the engine routes as it always did."""

import importlib
import logging
import os
import sys
from logging.handlers import BufferingHandler
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from forked import on_forked_ranks
from launch import EPLB, REPLICAS, Rank, launch, launch_line
from sglang.srt.environ import envs
from sglang.srt.eplb import expert_location_dispatch as dispatch
from sglang.srt.layers.moe import topk
from sglang.srt.layers.moe import utils as moe_utils
from sglang.srt.model_executor.model_runner import ModelRunner
from sglang.srt.plugins import load_plugins
from sglang.srt.plugins.hook_registry import HookRegistry
from sglang.srt.runtime_context import get_device, get_exec, get_parallel
from sglang.srt.server_args import prepare_server_args

from tempod import TempodError
from tempod.plugins.decline import UnsupportedError

_FP4_ALL_GATHER = "should_use_flashinfer_cutlass_moe_fp4_allgather"


def assert_engine_routes(rank):
    rank.prefill()
    assert rank.routed_by_engine()


def add_a_parameter(rank):
    original = dispatch.topk_ids_logical_to_physical

    def topk_ids_logical_to_physical(topk_ids, info, log2phy_prob=None, seed=0):
        return original(topk_ids, info, log2phy_prob)

    dispatch.topk_ids_logical_to_physical = topk_ids_logical_to_physical


def lose_a_hook_on_rank_1(rank):
    if rank == 1:  # SGLang then skips it without a word
        HookRegistry._patched.add("sglang.srt.eplb.expert_location.ExpertLocationMetadata.update")


def keep_the_bare_mapper(rank):
    bare = topk.topk_ids_logical_to_physical
    load_plugins()
    topk.topk_ids_logical_to_physical = bare


def test_without_its_variable_the_plugin_does_nothing(model, daemon, monkeypatch):
    monkeypatch.delenv("TEMPOD")

    def work(rank):
        assert "tempod.plugins.sglang" in sys.modules, "the entry point was not loaded"
        assert "tempod.plugins.sglang.plugin" not in sys.modules
        assert not HookRegistry._hooks
        assert_engine_routes(rank)

    launch(model, EPLB, work)
    assert daemon.ask("status")["groups"] == []


@pytest.mark.parametrize(
    ("flags", "before", "words"),
    [
        (EPLB, add_a_parameter, "takes topk_ids, info, log2phy_prob, seed); install a version"),
        (EPLB, lose_a_hook_on_rank_1, "ExpertLocationMetadata.update did not take"),
        (EPLB, keep_the_bare_mapper, "topk_ids_logical_to_physical did not take"),
        ("--enable-eplb", lambda rank: None, "nothing to dispatch; add --ep-num-redundant-experts"),
    ],
    ids=["signature", "lost-hook", "bare-mapper", "no-replicas"],
)
def test_all_ranks_decline_together(model, daemon, monkeypatch, flags, before, words):
    monkeypatch.setenv("TEMPOD", "on")
    log = BufferingHandler(10)
    monkeypatch.setattr(logging.getLogger("tempod"), "handlers", [log])

    def work(rank):
        [line] = [record.getMessage() for record in log.buffer]
        assert words in line and "\n" not in line
        assert_engine_routes(rank)

    launch(model, flags, work, before=before)
    assert daemon.ask("status")["groups"] == []


def test_a_rank_without_the_variable_holds_up_no_other(model, monkeypatch):
    monkeypatch.setenv("TEMPOD", "on")
    monkeypatch.setenv("TEMPOD_START_TIMEOUT", "1")
    launch(model, EPLB, assert_engine_routes, before=lambda n: n and os.environ.pop("TEMPOD"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "sends no token to the redundant experts"),
        ("--ep-dispatch-algorithm dynamic", "add --enable-eplb, or unset TEMPOD_PLACE"),
    ],
)
def test_strict_mode_refuses_to_start(model, monkeypatch, flags, words):
    monkeypatch.setenv("TEMPOD_PLACE", "1")
    line = launch_line(model, f"{REPLICAS} {flags}")

    def work(number):
        load_plugins()
        with pytest.raises(TempodError, match=words):
            Rank(model, line, number)
        dist.barrier()

    on_forked_ranks(2, work)


@pytest.mark.parametrize("change", [add_a_parameter, lambda _: delattr(ModelRunner, "initialize")])
def test_strict_mode_refuses_another_version_before_any_weights_load(change):
    def work(rank):
        change(rank)
        with pytest.raises(SystemExit, match="is not one that the plugin knows"):
            load_plugins()

    on_forked_ranks(1, work)


def test_the_launcher_declines_ray(model):
    def work(rank):
        load_plugins()
        flags = prepare_server_args(launch_line(model, f"{EPLB} --use-ray").split())
        with pytest.raises(TempodError, match="leave out --use-ray"):
            flags.resolve_once()

    on_forked_ranks(1, work)


def test_the_detokenizer_is_left_alone():
    def work(rank):
        importlib.import_module("sglang.srt.managers.detokenizer_manager")
        del sys.modules["sglang.srt.managers.scheduler"]
        load_plugins()
        assert not HookRegistry._hooks

    on_forked_ranks(1, work)


def test_each_unsupported_mode_is_named(model, monkeypatch):
    def work(rank):
        from tempod.plugins.sglang.modes import require_supported_mode

        flags, moe, parallel = get_exec(), get_exec().moe, type(get_parallel())
        for words, change in [
            ("algorithm is lp", moe.override(ep_dispatch_algorithm="lp")),
            ("algorithm is fake", moe.override(ep_dispatch_algorithm="fake")),
            ("elastic", moe.override(elastic_ep_backend="mooncake")),
            ("leave out --enable-waterfill", moe.override(enable_waterfill=True)),
            ("leave out --kt-weight-path", moe.override(kt_weight_path="weights")),
            ("megakernel", flags.kernel.override(enable_nvidia_megakernel=True)),
            ("saved to disk", flags.graph.override(cuda_graph_persistence="save")),
            ("deterministic", flags.deterministic.override(enable_deterministic_inference=True)),
            ("no kernel for npu", get_device().override(device="npu")),
            ("no kernel for ROCm", mock.patch.object(torch.version, "hip", "7.0")),
            ("MegaGate", envs.SGLANG_OPT_DEEPGEMM_MEGA_GATE.override(True)),
            ("--tp-size is 4", mock.patch.object(parallel, "tp_size", 4, create=True)),
            ("DWDP", mock.patch.object(parallel, "dwdp_size", 2, create=True)),
            ("FP4", mock.patch.object(moe_utils, _FP4_ALL_GATHER, return_value=True)),
        ]:
            with change, pytest.raises(UnsupportedError, match=words):
                require_supported_mode()
            require_supported_mode()

    launch(model, EPLB, work)
