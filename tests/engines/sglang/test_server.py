"""The whole engine, with its schedulers, generates what transformers does."""

import multiprocessing
import random
from unittest import mock

import pytest
from forked import on_forked_ranks
from launch import ALL_TO_ALL, EPLB, launch_line
from sglang.srt.entrypoints.engine import Engine
from sglang.srt.server_args import prepare_server_args
from tiny_model import MOE_LAYERS, VOCABULARY
from waiting import eventually

NEW_TOKENS = 6


@pytest.mark.parametrize("mode", ["", ALL_TO_ALL], ids=["same-tokens", "all-to-all"])
def test_generation_is_right_through_tables_and_rebalances(model, daemon, mode):
    line = launch_line(model, f"{EPLB} {mode} --eplb-rebalance-num-iterations 10 --sleep-on-idle")
    chance = random.Random(0)

    def generate(engine):
        prompts = [chance.choices(range(VOCABULARY), k=chance.randint(3, 12)) for _ in range(3)]
        greedy = {"temperature": 0, "max_new_tokens": NEW_TOKENS, "ignore_eos": True}
        replies = engine.generate(input_ids=prompts, sampling_params=greedy)
        group = daemon.group()
        for text, reply in zip(prompts, replies, strict=True):
            assert len(reply["output_ids"]) == NEW_TOKENS
            for token in reply["output_ids"]:
                [logits] = model.next_logits([text])
                assert logits[token] > logits.max() - 1e-2
                text.append(token)
        return group["health"] == "applying" and group["steps_recorded"] > 12

    def serve(_):
        # Forked schedulers keep the stand-ins, and need not import SGLang again.
        with mock.patch.object(multiprocessing, "set_start_method"):
            engine = Engine(server_args=prepare_server_args(line.split()))
        try:
            eventually(lambda: generate(engine))
            counts = [sum(layer["logical_count"]) for layer in daemon.group()["counts"]]
            assert [layer for layer, count in enumerate(counts) if count] == MOE_LAYERS
        finally:
            engine.shutdown()

    on_forked_ranks(1, serve)
