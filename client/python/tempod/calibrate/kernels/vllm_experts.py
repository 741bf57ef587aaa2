"""vLLM's own expert layer, with the kernel that vLLM picks for a rank under EPLB."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch._C._distributed_c10d import HashStore

from ..._kernel_family import vllm_kernel_family
from ..deployment import Deployment
from ..errors import CalibrationError
from ..pipeline import Batch, Run
from ..shape import Shape
from .fp8 import GROUP
from .fused_moe import FusedMoePipeline
from .library import import_library
from .rows import round_up
from .weights import Weights

_MOE = "vllm.model_executor.layers.fused_moe"
# The values of --moe-backend that differ from their family's name.
_BACKENDS = {
    "cutedsl": "flashinfer_cutedsl",
    "cutlass": "flashinfer_cutlass",
    "deepgemm": "deep_gemm",
    "trtllm": "flashinfer_trtllm",
}
_TRTLLM_SLOT_MULTIPLE = 4


class VllmPipeline(FusedMoePipeline):
    def __init__(
        self, shape: Shape, device: torch.device, deployment: Deployment, family: str | None = None
    ) -> None:
        super().__init__("vllm", family or "of vLLM", shape, device, deployment)
        self._configs = import_library("vllm.config")
        self._config = self._configs.VllmConfig()
        self._start_single_rank()
        self._layers: list[Any] = []  # the copies that take turns, all with the same slots
        self._layer_slots = 0

        # The choice depends on the whole group, so ask for one of its layers, without weights.
        ranks, slots = deployment.ranks, deployment.ranks * deployment.slots_per_rank
        with torch.device("meta"):
            served = self._new_layer(family or "auto", ranks, slots, deployment.top_k)
        self._experts_class = served.quant_method.experts_cls
        self.name = vllm_kernel_family(self._experts_class)

    def _start_single_rank(self) -> None:
        """Layers ask for the size of their groups, and borrow the worker's scratch memory."""
        import_library("vllm.v1.worker.workspace").init_workspace_manager(self.device)
        groups = import_library("vllm.distributed.parallel_state")
        if not groups.model_parallel_is_initialized():
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
            torch.distributed.init_process_group("gloo", store=HashStore(), rank=0, world_size=1)
            with self._in_vllm():
                groups.init_distributed_environment(1, 0, local_rank=0, backend="gloo")
                groups.initialize_model_parallel()

    def _new_layer(self, family: str, ranks: int, slots: int, top_k: int) -> Any:
        factory = import_library(f"{_MOE}.layer")
        alone = import_library(f"{_MOE}.config").FusedMoEParallelConfig.make_no_parallel()
        parallel = replace(alone, ep_size=ranks, use_ep=ranks > 1, enable_eplb=True)
        quantization = None
        if self.shape.dtype == "fp8":
            fp8 = import_library("vllm.model_executor.layers.quantization.fp8")
            quantization = fp8.Fp8Config(weight_block_size=[GROUP, GROUP])
        self._config.kernel_config.moe_backend = _BACKENDS.get(family, family)
        # vLLM keeps each layer here by its name.
        self._config.compilation_config.static_forward_context.clear()
        # The factory would describe this process's group, which has one rank.
        with self._in_vllm(), mock.patch.object(factory, "make_parallel_config") as make_parallel:
            make_parallel.return_value = parallel
            return factory.FusedMoEFactory(
                num_experts=slots,
                top_k=top_k,
                hidden_size=self.shape.hidden,
                intermediate_size=self.shape.ffn,
                params_dtype=torch.bfloat16,
                quant_config=quantization,
            ).routed_experts

    def _in_vllm(self) -> AbstractContextManager[None]:
        context: AbstractContextManager[None] = self._configs.set_current_vllm_config(self._config)
        return context

    @torch.no_grad()
    def _convert_weights(self, weights: Weights) -> Any:
        """A layer of this rank's slots alone, with its own copy of the weights."""
        slots = round_up(len(weights), _TRTLLM_SLOT_MULTIPLE if self.name == "trtllm" else 1)
        with torch.device(self.device):
            layer = self._new_layer(self.name, 1, slots, 1)
        if layer.quant_method.experts_cls is not self._experts_class:
            raise CalibrationError(
                f"vLLM serves with {self._experts_class.__name__}, which calibrate cannot run on "
                "one rank; `tempoctl profile` gives an estimate"
            )
        for name, projection in (("w13_weight", weights.gate_up), ("w2_weight", weights.down)):
            getattr(layer, name).zero_()[: len(weights)] = projection.values
            if projection.scales is not None:
                getattr(layer, f"{name}_scale_inv")[: len(weights)] = projection.scales
        with self._in_vllm():
            layer.quant_method.process_weights_after_loading(layer)
        return layer

    def _prepare(self, batch: Batch, copies: int) -> list[Run]:
        slots = len(batch.tokens)
        if slots != self._layer_slots:
            self._layers, self._layer_slots = [], slots
        while len(self._layers) < copies:
            self._layers.append(self._convert_weights(self._weights(slots).window(0, slots)))
        forward = self._load(batch).forward
        # FlashInfer's kernels find their tiles by trial, once, as in vLLM's warm-up.
        with import_library("vllm.utils.flashinfer").autotune(tune_mode=True):
            forward(self._layers[0])
        return [partial(forward, layer) for layer in self._layers[:copies]]

    @torch.no_grad()
    def _experts(
        self, inputs: Tensor, gates: Tensor, picks: Tensor, batch_tokens: int, weights: Any
    ) -> Tensor:
        with self._in_vllm(), self._triton_tile(weights, batch_tokens):
            outputs: Tensor = weights.forward_modular(inputs, gates, picks)
        return outputs

    def _triton_tile(self, layer: Any, batch_tokens: int) -> AbstractContextManager[None]:
        if self.name != "triton":
            return nullcontext()
        quantization = layer.quant_method.moe_quant_config
        tile = import_library(f"{_MOE}.fused_moe").try_get_optimal_moe_config(
            layer.w13_weight.shape,
            layer.w2_weight.shape,
            self._deployment.top_k,
            quantization.config_name(torch.bfloat16),
            batch_tokens,
            quantization.block_shape,
        )
        override: AbstractContextManager[None] = import_library(_MOE).override_config(tile)
        return override
