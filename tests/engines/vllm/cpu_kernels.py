"""What vLLM's wheel has only for GPUs, in plain torch. Routing, EPLB and the runner are its own."""

import contextlib

import torch
import torch.distributed as dist
import vllm.v1.worker.cpu.shm  # noqa: F401  (vLLM's own stand-ins for streams and events)
from torch.nn.functional import silu
from vllm.config import CUDAGraphMode
from vllm.distributed.device_communicators.cpu_communicator import CpuCommunicator
from vllm.distributed.eplb import async_worker, eplb_state
from vllm.model_executor.layers.fused_moe import unquantized_fused_moe_method as unquantized
from vllm.model_executor.layers.fused_moe.experts.cpu_moe import CPUUnquantizedExperts
from vllm.model_executor.layers.fused_moe.oracle.unquantized import UnquantizedMoeBackend
from vllm.model_executor.layers.fused_moe.prepare_finalize import naive_dp_ep
from vllm.model_executor.layers.fused_moe.router import base_router
from vllm.model_executor.models import qwen3_moe
from vllm.platforms.cpu import CpuPlatform
from vllm.utils.math_utils import round_up
from vllm.v1.worker import ubatching
from vllm.v1.worker.gpu import ubatch_utils
from vllm.v1.worker.gpu.cudagraph_utils import BatchExecutionDescriptor, ModelCudaGraphManager


def expert(tokens, gate_and_up, down):
    gate, up = (tokens @ gate_and_up.T).chunk(2, dim=-1)
    return (silu(gate) * up) @ down.T


class Experts(CPUUnquantizedExperts):
    def process_weights_after_loading(self, layer):
        pass

    def apply(self, output, hidden_states, w1, w2, topk_weights, topk_ids, expert_map, **_):
        local = torch.where(topk_ids >= 0, expert_map[topk_ids], -1)
        output.copy_(
            sum(
                (topk_weights * (local == slot)).sum(1, keepdim=True)
                * expert(hidden_states, w1[slot], w2[slot])
                for slot in range(len(w1))
            )
        )


class NoAttention(torch.nn.Module):
    def __init__(self, **_):
        super().__init__()

    def forward(self, positions, hidden_states):
        return torch.zeros_like(hidden_states)


def all_gatherv(self, tensors, dim=0, sizes=None):
    parts = [None] * self.world_size
    dist.all_gather_object(parts, tensors, group=self.device_group)
    return [torch.cat(each) for each in zip(*parts, strict=True)]


def reduce_scatterv(self, tensor, dim=0, sizes=None):
    return self.all_reduce(tensor.clone()).split(sizes)[self.rank_in_group]


def last_replica(
    topk_ids,
    expert_load_view,
    logical_to_physical_map,
    logical_replica_count,
    record_enabled,
    num_unpadded_tokens=None,
):
    """On a CPU, vLLM's mapper returns the logical ids, which are wrong after a rebalance."""
    slots = logical_to_physical_map[topk_ids, logical_replica_count[topk_ids] - 1]
    load = slots[:num_unpadded_tokens].flatten().bincount(minlength=len(expert_load_view))
    expert_load_view += load * record_enabled
    return slots.to(topk_ids)


def pad_as_for_graphs(self, num_reqs, num_tokens, *_, num_ubatches=1, **__):
    mode = CUDAGraphMode.PIECEWISE if num_ubatches == 1 else CUDAGraphMode.NONE
    padded = round_up(num_tokens, 16)
    return BatchExecutionDescriptor(mode, padded, None, num_ubatches=num_ubatches)


def start_async_worker(state, **options):
    state.device_index = 0
    return async_worker.start_async_worker(state, **options)


def install():
    torch.compiler.set_stance("force_eager")  # vLLM would compile a few helpers with Inductor
    ModelCudaGraphManager.dispatch = pad_as_for_graphs
    ModelCudaGraphManager.run_pw_graph = lambda _, model, inputs: model(**inputs)
    eplb_state.start_async_worker = start_async_worker
    async_worker.EplbPolicyProcess = lambda _: None  # it would import vLLM again; the thread plans
    CpuPlatform.supports_eplb = classmethod(lambda _: True)
    CpuPlatform.check_and_update_config = classmethod(lambda *_: None)
    CpuCommunicator.all_gatherv = all_gatherv
    CpuCommunicator.reduce_scatterv = reduce_scatterv
    unquantized.select_unquantized_moe_backend = lambda **_: (UnquantizedMoeBackend.CPU, Experts)
    qwen3_moe.Qwen3MoeAttention = NoAttention
    base_router.eplb_map_to_physical_and_record = last_replica
    torch.Event.elapsed_time = lambda *_: 0.0
    torch.accelerator.set_device_index = lambda _: None


def allow_micro_batches():
    """The two threads then take turns at each dispatch and combine, as they do on a GPU."""
    stream = torch.cuda.current_stream()
    ubatching.current_stream = ubatch_utils.current_stream = lambda: stream
    ubatch_utils.create_sm_control_context = lambda _: contextlib.nullcontext()
    torch.cuda.is_current_stream_capturing = lambda: False
    naive_dp_ep.MoEPrepareAndFinalizeNaiveDPEPModular.supports_dbo = lambda _: True
