"""SGLang's fused Triton kernel, which is its choice before Blackwell."""

import torch
from torch import Tensor

from ..deployment import Deployment
from ..errors import CalibrationError
from ..shape import Shape
from .fp8 import GROUP
from .fused_moe import FusedMoePipeline
from .library import import_library
from .weights import Weights

_TRITON = "sglang.srt.layers.moe.moe_runner.triton_utils"
_DATA_CENTRE_BLACKWELL = 10  # its major compute capability


class SglangPipeline(FusedMoePipeline):
    def __init__(
        self, shape: Shape, device: torch.device, deployment: Deployment, family: str | None = None
    ) -> None:
        if (name := family or _default_family(device)) != "triton":
            whose = "" if family else ", its usual choice on this GPU"
            raise CalibrationError(
                f"calibrate cannot run SGLang's {name} kernel{whose}; use vLLM's Python with "
                f"--kernel {name}, or `tempoctl profile` for an estimate, or if you serve with "
                "triton or deepgemm, give that as --kernel"
            )
        super().__init__("sglang", name, shape, device, deployment)
        # The kernel reads the server's settings. "dummy" gives the defaults, and loads no model.
        server = import_library("sglang.srt.server_args")
        server.set_global_server_args_for_scheduler(server.ServerArgs(model_path="dummy"))
        self._tuning = import_library(_TRITON)
        self._moe = import_library(f"{_TRITON}.fused_moe")
        self._topk = import_library("sglang.srt.layers.moe.topk")
        # In place, each replay would feed on the last one's output. Combining needs a process
        # group, and there is nothing to combine.
        runner = import_library("sglang.srt.layers.moe.moe_runner.base")
        self._runner_config = runner.MoeRunnerConfig(inplace=False, no_combine=True)

    def _experts(
        self, inputs: Tensor, gates: Tensor, picks: Tensor, batch_tokens: int, weights: Weights
    ) -> Tensor:
        is_fp8 = self.shape.dtype == "fp8"
        with self._tuning.override_config_lookup(batch_tokens, self._deployment.top_k):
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


def _default_family(device: torch.device) -> str:
    """SGLang sets this in each model's own overrides, which need the checkpoint."""
    major, _ = torch.cuda.get_device_capability(device)
    return "trtllm" if major == _DATA_CENTRE_BLACKWELL else "triton"
