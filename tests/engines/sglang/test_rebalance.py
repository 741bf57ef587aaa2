"""SGLang's own EPLBManager moves real weights. A late or early placement spoils the logits."""

import json

import pytest
import torch
from launch import ALL_TO_ALL, EPLB, gathered, launch, take_cuda_branch
from sglang.srt.eplb import expert_location
from tiny_model import EXPERTS, LAYERS, MOE_LAYERS, SLOTS

REBALANCING = f"{EPLB} --eplb-rebalance-num-iterations 4 --eplb-rebalance-layers-per-chunk 1"
MODES = [pytest.param("", id="same-tokens"), pytest.param(ALL_TO_ALL, id="all-to-all")]
# Three replicas of one expert, two of them on one rank: EPLB makes no such row from even traffic.
PLANTED = [[(e + n) % EXPERTS for e in (7, 7, 0, 1, 2, 3, 7, 4, 5, 6, 0, 1)] for n in range(LAYERS)]


def plant_tempoctl(folder, monkeypatch, script):
    program = folder / "tempoctl"
    program.write_text(f"#!/bin/bash\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("TEMPOCTL", str(program))
    monkeypatch.setenv("TEMPOD_PLACE", "1")


@pytest.mark.parametrize("mode", MODES)
def test_a_rebalance_is_followed_layer_by_layer(model, daemon, mode):
    def work(rank):
        manager = rank.runner.eplb_manager
        manager.disable_rebalance("until the tables apply")
        rank.reach_planted_table()
        manager.enable_rebalance()
        moved = []
        for _ in range(8):
            before = rank.placement()
            rank.prefill()
            moved += [(rank.placement() != before).any(1).nonzero().flatten().tolist()]
        assert moved == [[]] * 5 + [[layer] for layer in MOE_LAYERS]
        manager.disable_rebalance("to keep this placement")
        rank.reach_planted_table()

    launch(model, f"{REBALANCING} {mode}", work, before=take_cuda_branch)


def test_a_placement_that_changes_behind_the_hook_is_followed(model):
    def work(rank):
        metadata = expert_location.ExpertLocationMetadata
        metadata.update = metadata.update.__wrapped__
        first = rank.placement()
        for _ in range(9):
            rank.prefill()
        assert (rank.placement() != first).any(1)[MOE_LAYERS].all()

    launch(model, REBALANCING, work)


@pytest.mark.parametrize("mode", MODES)
def test_the_engine_moves_its_weights_to_tempods_placement(model, folder, monkeypatch, mode):
    answer = json.dumps({"physical_to_logical_map": PLANTED})
    plant_tempoctl(folder, monkeypatch, f"echo '{answer}' >\"${{@: -1}}\"")

    def work(rank):
        rank.serve_until(lambda: rank.placement().tolist()[1:] == PLANTED[1:])
        rank.prefill()
        # SGLang's own maps must be right too: its recorder and its weight loaders read them.
        maps = expert_location.get_global_expert_location_metadata()
        for layer in MOE_LAYERS:
            for expert in range(EXPERTS):
                slots = [slot for slot in range(SLOTS) if PLANTED[layer][slot] == expert]
                row = maps.logical_to_all_physical_map[layer, expert].tolist()
                assert row == slots + [-1] * (SLOTS - len(slots))
                assert maps.logical_to_all_physical_map_num_valid[layer, expert] == len(slots)

    launch(model, f"{REBALANCING} {mode}", work, before=take_cuda_branch)


def test_eplb_does_not_wait_for_tempods_placement(model, folder, monkeypatch):
    plant_tempoctl(folder, monkeypatch, f"while [[ -d {folder} ]]; do sleep 0.2; done")

    def work(rank):
        first = rank.placement()
        for _ in range(9):
            rank.prefill()
        assert (rank.placement() != first).any(1)[MOE_LAYERS].all()
        assert torch.equal(*gathered(rank.placement()))

    launch(model, REBALANCING, work)
