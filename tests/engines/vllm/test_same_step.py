"""Same-step dispatch in vLLM's own model runner. Every batch also checks its output."""

import copy
import os
import signal

import pytest
import torch
import torch.distributed as dist
from clients import not_searching, note_weights, same_step_state, searching, the_client
from serving import Serving
from tiny_model import EXPERTS, HIDDEN, MOE_LAYERS
from torch._inductor import config as inductor
from vllm.config import CompilationMode
from workers import ASYNC, SYNC, load

# So that chance decides which experts are active, and searching pays. vLLM pads them to 16.
FEW = 2


@pytest.mark.parametrize("line", [SYNC, ASYNC], ids=["sync", "async"])
def test_outputs_hold_through_policies_a_rebalance_and_tempods_death(launch, default_daemon, line):
    def work(worker):
        def serve_until(condition):
            for _ in range(5):
                serving.serve_until(condition, FEW)

        def operator(*command):
            if dist.get_rank() == 0:
                default_daemon.ask(*command)

        serving = Serving(load(worker))
        serving.warm_up()
        serve_until(searching)
        serve_until(lambda: default_daemon.group()["same_step"]["state"] == "active")
        serving.serve(0)
        operator("policy", "tempo")
        serve_until(not_searching)
        operator("policy", "default")
        serve_until(searching)

        first_placement = serving.placement()
        serving.rebalance(FEW)
        assert serving.placement() != first_placement
        for _ in range(16):
            serving.serve(FEW)
        serve_until(searching)

        dist.barrier()
        if dist.get_rank() == 1:
            os.kill(default_daemon.pid, signal.SIGKILL)
        serve_until(not_searching)
        assert same_step_state() == "passed"

    launch(2, f"-tp 2 {line}", work)


def test_the_routers_own_weights_are_passed_in_a_compiled_graph_too(launch):
    def work(worker):
        router = load(worker).model_runner.model.moe_layers[0].router
        inputs = torch.zeros(EXPERTS, HIDDEN), torch.eye(EXPERTS)
        graphs = []
        with torch.compiler.set_stance("default"):
            torch.compile(
                router.select_experts, fullgraph=True, backend=lambda g, _: graphs.append(g) or g
            )(*inputs)
        [graph] = graphs
        [route] = [node for node in graph.graph.nodes if "tempod.route" in str(node.target)]
        assert route.args[6] in graph.graph.output_node().args[0]

        given = note_weights()
        weights, _ = router.select_experts(*inputs)
        assert len(given) == 1 and given[0] is weights

    launch(2, f"-tp 2 {SYNC}", work)


def test_a_router_that_is_slightly_off_on_one_rank_holds_all_back(launch, default_daemon):
    def work(worker):
        serving = Serving(load(worker))
        if dist.get_rank() == 1:
            serving.runner.model.model.layers[MOE_LAYERS[-1]].mlp.gate.register_forward_hook(
                lambda _, __, output: (output[0] * (1 + 1e-6), *output[1:])
            )

        def latched():
            assert same_step_state() != "passed" and not_searching()
            return default_daemon.group()["same_step"]["state"] == same_step_state() == "latched"

        serving.wait_for_connections(default_daemon, "default", sources=1)
        serving.serve_until(latched, FEW)

    launch(2, f"-tp 2 {SYNC}", work)


def test_one_rank_that_tunes_its_kernels_keeps_all_on_tables(launch, default_daemon):
    def work(worker):
        inductor.coordinate_descent_tuning = dist.get_rank() == 1
        serving, given = Serving(load(worker)), note_weights()
        serving.serve_until(lambda: dist.get_rank() or the_client().stats().layers_on_table, FEW)
        assert same_step_state() == "never" and not_searching()
        assert set(given) == {None}
        shown = default_daemon.group()["same_step"]
        assert shown["state"] == "unavailable" and "coordinate_descent_tuning" in shown["note"]

    launch(2, f"-tp 2 {SYNC}", work)


def test_each_cause_of_drift_is_named(launch):
    def work(worker):
        from tempod.plugins.vllm.describe import divergence_of_launch

        def divergence(part="compilation_config", **changes):
            config = copy.copy(worker.vllm_config)
            setattr(config, part, copy.copy(getattr(config, part)))
            vars(getattr(config, part)).update(changes)
            reason = divergence_of_launch(config) or ""
            assert len(reason) <= 127
            return reason

        compiled = {"mode": CompilationMode.VLLM_COMPILE}
        assert not divergence() and not divergence(**compiled) and not divergence(compile_sizes=[8])
        assert "compile_sizes" in divergence(**compiled, compile_sizes=[8])
        assert "compile_sizes" in divergence(**compiled, compile_ranges_endpoints=[7, 8, 128])
        assert "max_autotune" in divergence(inductor_compile_config={"max_autotune": True})
        assert "context" in divergence("parallel_config", decode_context_parallel_size=2)
        assert "context" in divergence("parallel_config", prefill_context_parallel_size=2)
        os.environ["VLLM_MOE_ROUTING_SIMULATION_STRATEGY"] = "uniform_random"
        assert "draws its own experts" in divergence()

    launch(2, f"-tp 2 {SYNC}", work)


def test_ranks_with_their_own_tokens_pass_no_weights(launch):
    def work(worker):
        serving, given = Serving(load(worker)), note_weights()
        serving.serve()
        assert given == [None] * len(MOE_LAYERS)
        assert same_step_state() == "never"

    launch(2, f"-dp 2 {SYNC}", work)
