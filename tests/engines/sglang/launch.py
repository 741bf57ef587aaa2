"""One rank of SGLang's real model runner, started and fed as its own one-batch benchmark does."""

import functools
import random
from collections import namedtuple
from types import SimpleNamespace
from unittest import mock

import sglang.srt.managers.scheduler  # as in a server, before any plugin loads
import sglang.srt.models.registry  # noqa: F401  # once, before the ranks fork
import torch
import torch.distributed as dist
from clients import the_client
from forked import on_forked_ranks
from sglang.benchmark import model_batch
from sglang.srt.eplb.expert_location import get_global_expert_location_metadata
from sglang.srt.layers.dp_attention import require_mlp_tp_gather
from sglang.srt.layers.moe import topk
from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.managers.scheduler_components.dp_attn import prepare_mlp_sync_batch_raw
from sglang.srt.model_executor.forward_batch_info import ForwardBatch
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_exec
from sglang.srt.server_args import prepare_server_args
from sglang.srt.speculative.spec_info import SpeculativeAlgorithm
from sglang.srt.utils.network import get_free_port
from tiny_model import EXPERTS, LAYERS, SLOTS, TOP_K, VOCABULARY
from waiting import eventually

ON_CPU = (
    "--device cpu --dtype float32 --attention-backend torch_native --max-total-tokens 2048"
    " --disable-custom-all-reduce --disable-decode-cuda-graph --disable-prefill-cuda-graph"
    " --skip-tokenizer-init --boundary-reduction ar --log-level warning"
)
REPLICAS = f"--ep-num-redundant-experts {SLOTS - EXPERTS}"
EPLB = f"{REPLICAS} --enable-eplb"
ALL_TO_ALL = "--moe-a2a-backend deepep --deepep-mode normal --attn-dp-size 2"

Route = namedtuple("Route", "layer slots phy2log")

model_batch.get_tokenizer = lambda *args, **kwargs: None  # the prompts are ids


def launch_line(model, flags):
    ranks = f"--tp-size 2 --ep-size 2 --nccl-port {get_free_port()}"
    return f"--model-path {model.folder} {ranks} {ON_CPU} {flags}"


def launch(model, flags, work, *, before=lambda rank: None):
    """Calls `work(Rank)` on each rank of an engine with these flags."""
    line = launch_line(model, flags)

    def run(number):
        before(number)
        load_plugins()
        work(Rank(model, line, number))
        dist.barrier()

    on_forked_ranks(2, run)


def take_cuda_branch(rank):
    """SGLang maps ids through other functions on CUDA. They take CPU tensors just as well."""
    original = topk._post_process_topk_ids

    @functools.wraps(original)
    def as_on_cuda(*args, **kwargs):
        with mock.patch.object(topk, "_is_cuda", True):
            return original(*args, **kwargs)

    topk._post_process_topk_ids = as_on_cuda


class Rank:
    def __init__(self, model, line, number):
        arguments = prepare_server_args(line.split())
        arguments.resolve_once()
        ports = SimpleNamespace(nccl_port=arguments.nccl_port)
        self._bench, *_ = model_batch._load_rank_model(arguments, ports, number, number, False)
        self.runner = self._bench.torch_runner
        self.number = number
        self.routes = []  # of the latest pass
        self._model = model
        self._random = random.Random(number if "--attn-dp-size" in line else 0)
        self.routers = {
            r.layer_id: r for r in self.runner.model.modules() if isinstance(r, topk.TopK)
        }
        for router in self.routers.values():
            router.register_forward_hook(self._note)

    def _note(self, router, _, output):
        row = self.placement()[router.layer_id]
        slots = output.topk_ids[:, :TOP_K].long()
        if router.topk_config.num_shared_topk_slots:  # each rank's slots end with a shared one
            slots = slots - (slots // (SLOTS // 2 + 1)).clamp(min=0)
        self.routes.append(Route(router.layer_id, slots, row))

    def use(self, runner):
        self.runner = self._bench.torch_runner = runner

    def placement(self):
        return get_global_expert_location_metadata().physical_to_logical_map_cpu.clone()

    def prefill(self, lengths=(16, 16)):
        """One pass over new prompts, whose logits must be those of transformers."""
        self._bench.clear()
        self.routes = []
        self._prompts = [self._random.choices(range(VOCABULARY), k=n) for n in lengths]
        requests = model_batch.prepare_synthetic_inputs_for_latency_test(0, 0, self._prompts)
        for request in requests:
            request.rid = str(request.rid)  # as a scheduler's are
        self._next, logits, self._batch = self._bench.extend(requests)
        self._check(logits)

    def decode(self):
        self.routes = []
        self._prompts = [[*p, n] for p, n in zip(self._prompts, self._next.tolist(), strict=True)]
        self._next, logits = self._bench.decode(self._next, self._batch)
        self._check(logits)

    def _check(self, logits):
        torch.testing.assert_close(
            logits, self._model.next_logits(self._prompts), atol=2e-3, rtol=0
        )

    @torch.no_grad()
    def idle(self):
        """What the scheduler runs on a rank with no requests, while others have some."""
        self.routes = []
        runner = self.runner
        pools = runner.req_to_token_pool, runner.token_to_kv_pool_allocator
        batch = ScheduleBatch.init_new(
            [], *pools, None, runner.model_config, SpeculativeAlgorithm.NONE
        )
        batch.prepare_for_idle()
        prepare_mlp_sync_batch_raw(
            None, runner, lambda: batch, True, require_mlp_tp_gather(), set()
        )
        runner.forward(ForwardBatch.init_new(batch, runner, return_hidden_states_before_norm=False))

    def counts(self):
        """[layers, experts]: the tokens that this rank routed in the latest pass."""
        counts = torch.zeros(LAYERS, EXPERTS, dtype=torch.int64)
        for layer, slots, phy2log in self.routes:
            counts[layer] += torch.bincount(phy2log[slots[slots >= 0]], minlength=EXPERTS)
        return counts

    def on_planted_table(self):
        """Whether every pick of the latest pass was its expert's first replica."""
        return all(is_first_replica(slots, phy2log) for _, slots, phy2log in self.routes)

    def routed_by_engine(self):
        """With the same tokens on all ranks, SGLang picks a replica by the token's row."""
        for _, slots, phy2log in self.routes:
            for row, picks in enumerate(slots.tolist()):
                for slot in picks:
                    replicas = (phy2log == phy2log[slot]).nonzero().flatten().tolist()
                    if slot != replicas[row % len(replicas)]:
                        return False
        return bool(self.routes)

    def await_connection(self):
        """Counts from before it are lost. Of ranks with the same tokens, only the first has one."""
        client = the_client()
        if self.number == 0 or get_exec().moe.moe_a2a_backend != "none":
            eventually(lambda: client.stats().connected)
        dist.barrier()

    def serve_until(self, condition, lengths=(16, 16)):
        """Runs passes until the condition holds on every rank."""
        eventually(lambda: self.prefill(lengths) or all(gathered(condition())))

    def reach_planted_table(self):
        self.serve_until(self.on_planted_table)
        self.prefill()
        assert self.on_planted_table()


def is_first_replica(slots, phy2log):
    row = phy2log.tolist()
    return all(row.index(row[slot]) == slot for slot in slots[slots >= 0].tolist())


def gathered(value):
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def counted(daemon, steps):
    """[layers, experts]: all that tempod has heard of, once it has recorded this many steps."""
    eventually(lambda: daemon.group()["steps_recorded"] >= steps)
    group = daemon.group()
    assert (group["steps_recorded"], group["steps_dropped"]) == (steps, 0)
    return torch.tensor([layer["logical_count"] for layer in group["counts"]]).long()
