"""One rank at work. Each batch is checked: the output, the picks' experts and vLLM's own load."""

import time
from importlib.metadata import version

import torch
import torch.distributed as dist
from support import PATIENCE_S
from tiny_model import EXPERTS, MOE_LAYERS, VOCABULARY, reference
from vllm import SamplingParams
from vllm.distributed import get_dp_group, get_ep_group, get_pp_group, get_tp_group
from vllm.model_executor.models.utils import extract_layer_index
from vllm.v1.core.sched.output import NewRequestData, SchedulerOutput
from waiting import eventually


def groups_of(daemon):
    return {group["name"]: group for group in daemon.ask("status", "--counts")["groups"]}


def everywhere(holds):
    votes = torch.tensor(int(bool(holds)))
    dist.all_reduce(votes)
    return votes.item() == dist.get_world_size()


class Serving:
    def __init__(self, worker):
        self.worker = worker
        self.runner = worker.model_runner
        self.eplb = self.runner.eplb_state
        self.maps = [*self.eplb.model_states.values()][-1]
        self.layers = self.runner.model.moe_layers
        self.picks = [[] for _ in self.layers]
        self.before_sampling = lambda: None
        self._routed = []  # [layers, experts] for each step
        self._requests = set()
        self._random = torch.Generator().manual_seed(get_dp_group().rank_in_group)
        self._rows = [MOE_LAYERS.index(extract_layer_index(x.layer_name)) for x in self.layers]
        for layer, picks in zip(self.layers, self.picks, strict=True):
            _listen(layer.router, picks)

    def serve(self, tokens=None):
        """One step, with a batch of another size on each DP rank. 0 tokens make it idle."""
        self._routed.append(torch.zeros(len(self.layers), EXPERTS, dtype=torch.int64))
        for picks in self.picks:
            picks.clear()
        if tokens == 0:
            self.worker.execute_dummy_batch()
            return
        tokens = tokens or 41 - 20 * get_dp_group().rank_in_group
        token_ids = torch.randint(VOCABULARY, [tokens], generator=self._random)
        hidden_states, routed = reference(token_ids)
        load = self.maps.expert_load_pass.clone()
        self.worker.execute_model(self._schedule(token_ids.tolist()))
        if get_pp_group().is_last_rank:
            served = self.runner.execute_model_state.hidden_states[:tokens]
            torch.testing.assert_close(served, hidden_states)
        for row, ids in enumerate(routed[self._rows]):
            self._routed[-1][row] = ids.flatten().bincount(minlength=EXPERTS)
            if not self.layers[row].do_naive_dispatch_combine:
                self.check_load(row, ids, self.maps.expert_load_pass[row] - load[row])
        self.before_sampling()
        self.worker.sample_tokens(None)

    def warm_up(self):
        """The passes of vLLM's start-up, which include batches that look real."""
        self.runner.profile_run()
        with self.runner.eplb.suppress():
            self.runner._dummy_run(16, skip_eplb=True)
            self.worker.execute_model(self._schedule([1, 2, 3]))
            self.worker.sample_tokens(None)
        assert not self.maps.expert_load_pass.any()

    def check_load(self, row, ids, recorded):
        parts = self.picks[row]
        held = torch.cat(parts)
        position = torch.arange(len(held))
        if self.layers[row].moe_config.is_sequence_parallel:
            tp = get_tp_group()
            whole = torch.arange(len(held) * tp.world_size)
            whole = whole.split([len(part) * tp.world_size for part in parts])
            position = torch.cat([part.chunk(tp.world_size)[tp.rank_in_group] for part in whole])
        real = position < len(ids)
        phy2log = self.maps.physical_to_logical_map[row]
        assert phy2log[held[real]].sort().values.equal(ids[position[real]].sort().values)
        load = held[real].flatten().bincount(minlength=len(phy2log))
        assert recorded.tolist() == (load * self.eplb.should_record_tensor).tolist()

    def picks_replica(self, which):
        """Whether the last step used only each expert's first (0) or last (-1) replica."""
        for picks, phy2log in zip(self.picks, self.placement(), strict=True):
            slots = [[s for s, held in enumerate(phy2log) if held == e] for e in range(EXPERTS)]
            if not set(torch.cat(picks).flatten().tolist()) <= {each[which] for each in slots}:
                return False
        return True

    def serve_until(self, condition, tokens=None):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            self.serve(tokens)
            if everywhere(condition()):
                return
            assert time.monotonic() < deadline, "it did not happen in time"

    def follow_the_table(self):
        self.serve_until(lambda: self.picks_replica(0))
        self.serve()
        assert self.picks_replica(0)

    def placement(self):
        return self.maps.physical_to_logical_map.tolist()

    def rebalance(self, tokens=None):
        """Winds vLLM's clock forward, and serves until it has moved the last layer's weights."""
        eplb = self.eplb
        eplb.expert_rearrangement_step = eplb.expert_rearrangement_step_interval - 4
        self.serve_until(lambda: eplb.expert_rearrangement_step == 0, tokens)
        if eplb.is_async:
            self.serve_until(lambda: not eplb._async_rearrangement_in_progress(), tokens)

    def wait_for_connections(self, daemon, group, sources):
        if get_ep_group().rank_in_group == 0:
            eventually(
                lambda: len(groups_of(daemon).get(group, {}).get("connected", [])) == sources
            )
        dist.barrier()

    def check_counts(self, daemon, group):
        """tempod must have each real token of each step so far once, and nothing else."""
        steps = len(self._routed)
        self.serve_until(lambda: groups_of(daemon)[group]["steps_recorded"] >= steps)
        routed = get_dp_group().all_reduce(torch.stack(self._routed))
        status = groups_of(daemon)[group]
        assert status["steps_recorded"] <= len(routed)
        expected = routed[: int(status["steps_recorded"])].sum(0)
        assert [layer["logical_count"] for layer in status["counts"]] == expected.tolist()
        assert not status["silent_layers"]
        assert all(rank["engine"] == f"vLLM {version('vllm')}" for rank in status["connected"])

    def _schedule(self, token_ids):
        name = str(len(self._routed))
        sampling = SamplingParams(temperature=0)
        output = SchedulerOutput.make_empty()
        output.scheduled_new_reqs = [
            NewRequestData(name, token_ids, [], sampling, None, (), 0, None, token_ids)
        ]
        output.num_scheduled_tokens = {name: len(token_ids)}
        output.total_num_scheduled_tokens = len(token_ids)
        output.finished_req_ids, self._requests = self._requests, {name}
        return output


def _listen(router, picks):
    select_experts = router.select_experts

    def listening(*args, **kwargs):
        weights, slots = select_experts(*args, **kwargs)
        picks.append(slots)
        return weights, slots

    router.select_experts = listening
