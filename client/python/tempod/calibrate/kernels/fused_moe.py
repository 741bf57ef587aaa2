"""The engines' fused Triton kernels. They take tokens in any order, and have no masked layout."""

from abc import abstractmethod
from functools import partial

import torch
from torch import Tensor

from ..pipeline import Batch
from ..shape import Shape
from .builtin import BuiltinPipeline, KernelBatch
from .fp8 import GROUP
from .library import import_library
from .rows import slot_of_rows
from .weights import Weights


class FusedMoePipeline(BuiltinPipeline):
    def __init__(self, engine: str, shape: Shape, device: torch.device) -> None:
        super().__init__(
            engine,
            import_library(engine),
            ["contiguous"],
            shape,
            device,
            weight_block=(GROUP, GROUP),
            width_multiple=GROUP if shape.dtype == "fp8" else 16,
        )

    def _load(self, batch: Batch) -> KernelBatch:
        # Each row picks one local expert, as after an all-to-all.
        picks = slot_of_rows(batch.tokens, self.device).unsqueeze(1)
        gates = torch.ones(picks.shape, device=self.device)
        inputs = self._random_inputs(len(picks))
        rows = torch.arange(len(picks), device=self.device)
        return KernelBatch(inputs, rows, partial(self._experts, inputs, gates, picks))

    @abstractmethod
    def _experts(self, inputs: Tensor, gates: Tensor, picks: Tensor, weights: Weights) -> Tensor:
        """[rows, hidden] inputs, [rows, 1] router weights and [rows, 1] slots."""


class VllmPipeline(FusedMoePipeline):
    def __init__(self, shape: Shape, device: torch.device) -> None:
        super().__init__("vllm", shape, device)
        self._moe = import_library("vllm.model_executor.layers.fused_moe.fused_moe")
        self._config = import_library("vllm.model_executor.layers.fused_moe.config")

    def _experts(self, inputs: Tensor, gates: Tensor, picks: Tensor, weights: Weights) -> Tensor:
        quantization = None
        if self.shape.dtype == "fp8":
            quantization = self._config.fp8_w8a8_moe_quant_config(
                w1_scale=weights.gate_up.scales,
                w2_scale=weights.down.scales,
                block_shape=[GROUP, GROUP],
            )
        outputs: Tensor = self._moe.fused_experts(
            hidden_states=inputs,
            w1=weights.gate_up.values,
            w2=weights.down.values,
            topk_weights=gates,
            topk_ids=picks,
            quant_config=quantization,
        )
        return outputs


class SglangPipeline(FusedMoePipeline):
    def __init__(self, shape: Shape, device: torch.device) -> None:
        super().__init__("sglang", shape, device)
        # The kernel reads the server's settings. "dummy" gives the defaults, and loads no model.
        server = import_library("sglang.srt.server_args")
        server.set_global_server_args_for_scheduler(server.ServerArgs(model_path="dummy"))
        self._moe = import_library("sglang.srt.layers.moe.moe_runner.triton_utils.fused_moe")
        self._topk = import_library("sglang.srt.layers.moe.topk")
        # In place, each replay would feed on the last one's output. Combining needs a process
        # group, and there is nothing to combine.
        runner = import_library("sglang.srt.layers.moe.moe_runner.base")
        self._runner_config = runner.MoeRunnerConfig(inplace=False, no_combine=True)

    def _experts(self, inputs: Tensor, gates: Tensor, picks: Tensor, weights: Weights) -> Tensor:
        is_fp8 = self.shape.dtype == "fp8"
        outputs: Tensor = self._moe.fused_experts(
            hidden_states=inputs,
            w1=weights.gate_up.values,
            w2=weights.down.values,
            topk_output=self._topk.StandardTopKOutput(
                topk_weights=gates, topk_ids=picks, router_logits=None
            ),
            moe_runner_config=self._runner_config,
            use_fp8_w8a8=is_fp8,
            w1_scale=weights.gate_up.scales,
            w2_scale=weights.down.scales,
            block_shape=[GROUP, GROUP] if is_fp8 else None,
        )
        return outputs.view_as(inputs)
