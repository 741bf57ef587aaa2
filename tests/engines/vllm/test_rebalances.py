"""Placements, from vLLM to tempod and back."""

import json
import os
import signal

import pytest
import torch
import torch.distributed as dist
from serving import Serving
from tiny_model import EXPERTS, HIDDEN
from vllm.config import replace
from vllm.distributed.eplb.eplb_state import EplbModelState
from vllm.model_executor.models.qwen3_moe import Qwen3MoeForCausalLM
from workers import ASYNC, SYNC, load

from tempod.plugins.vllm.placements import Placements

MODES = ["sync", "async"]
# EPLB would never give one expert every spare slot.
PLANTED = [[(layer + slot) % EXPERTS for slot in range(8)] + [layer] * 4 for layer in range(3)]


def add_draft_model(worker):
    """A model of the target's own shape, which vLLM registers first, as it does a drafter."""
    controller = worker.model_runner.eplb
    register_target = controller.maybe_register_model

    def register_both(model, model_config):
        draft = Qwen3MoeForCausalLM(vllm_config=worker.vllm_config, prefix="draft")
        controller.state.add_model(draft, replace(model_config, max_model_len=64))
        return register_target(model, model_config)

    controller.maybe_register_model = register_both


@pytest.mark.parametrize(("line", "stages"), [(SYNC, {0, 3}), (ASYNC, {0, 1, 2, 3})], ids=MODES)
def test_each_layer_is_followed_as_its_weights_land(launch, daemon, monkeypatch, line, stages):
    def work(worker):
        serving = Serving(load(worker))
        serving.follow_the_table()
        placements = [serving.placement()]
        serving.before_sampling = lambda: placements.append(serving.placement())
        serving.rebalance()
        serving.serve()
        moved = {
            sum(a != b for a, b in zip(each, placements[0], strict=True)) for each in placements
        }
        assert moved == stages

    monkeypatch.setattr(Placements, "catch_up", lambda _: None)  # the hooks alone must do
    launch(2, f"-dp 2 {line}", work)


def test_same_token_ranks_stay_alike_when_tempod_dies(launch, daemon):
    def work(worker):
        serving = Serving(load(worker))
        serving.follow_the_table()
        if dist.get_rank() == 0:
            os.kill(daemon.pid, signal.SIGKILL)
        serving.serve_until(lambda: not serving.picks_replica(0))
        serving.rebalance()
        serving.serve()

    launch(2, f"-tp 2 {SYNC}", work)


def test_a_placement_that_passes_the_hooks_is_still_followed(launch):
    commit_unseen = EplbModelState._commit_eplb_maps

    def work(worker):
        serving = Serving(load(worker))
        EplbModelState._commit_eplb_maps = commit_unseen
        first_placement = serving.placement()
        serving.rebalance()
        assert serving.placement() != first_placement
        serving.serve()

    launch(2, f"-dp 2 {SYNC}", work)


@pytest.mark.parametrize("line", [SYNC, ASYNC], ids=MODES)
def test_the_target_takes_tempods_placement_and_a_draft_is_left_alone(
    launch, daemon, folder, monkeypatch, line
):
    tempoctl = folder / "tempoctl"
    placement = json.dumps({"physical_to_logical_map": PLANTED})
    tempoctl.write_text(f"#!/bin/sh\nfor output; do :; done\necho '{placement}' >$output\n")
    tempoctl.chmod(0o755)
    monkeypatch.setenv("TEMPOCTL", str(tempoctl))
    monkeypatch.setenv("TEMPOD_PLACE", "1")

    def work(worker):
        add_draft_model(worker)
        serving = Serving(load(worker))
        draft, _ = serving.eplb.model_states.values()

        def draft_tokens():
            for row, layer in enumerate(draft.model.moe_layers):
                phy2log = draft.physical_to_logical_map[row]
                logits = torch.eye(EXPERTS)
                _, slots = layer.router.select_experts(torch.zeros(EXPERTS, HIDDEN), logits)
                last_replicas = [(phy2log == expert).nonzero().max() for expert in range(EXPERTS)]
                assert slots[:, 0].tolist() == last_replicas

        serving.before_sampling = draft_tokens
        serving.wait_for_connections(daemon, "default", sources=2)
        serving.serve_until(lambda: serving.rebalance() or serving.placement() == PLANTED)
        assert draft.physical_to_logical_map.tolist() != PLANTED
        serving.follow_the_table()
        serving.check_counts(daemon, "default")

    launch(2, f"-dp 2 {line}", work)


def test_eplb_places_when_tempod_cannot(launch, monkeypatch, capfd):
    monkeypatch.setenv("TEMPOD_PLACE", "1")

    def work(worker):
        serving = Serving(load(worker))
        first_placement = serving.placement()
        serving.rebalance()
        assert serving.placement() != first_placement
        serving.serve()

    launch(2, f"-dp 2 {ASYNC}", work)
    assert "the engine makes its own" in capfd.readouterr().err
