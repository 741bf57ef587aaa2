"""The calibrator in vLLM's own layer and kernel selection. Only the arithmetic is a stand-in."""

import pytest
import torch
from forked import on_forked_ranks
from stand_ins import fused_experts
from vllm.model_executor.layers.fused_moe import get_config
from vllm.model_executor.layers.fused_moe import unquantized_fused_moe_method as unquantized
from vllm.model_executor.layers.fused_moe.experts.flashinfer_cutedsl_sm90_moe import (
    FlashInferCuteDSLSm90Experts,
)
from vllm.model_executor.layers.fused_moe.experts.flashinfer_cutlass_moe import FlashInferExperts
from vllm.model_executor.layers.fused_moe.experts.triton_moe import TritonExperts
from vllm.model_executor.layers.fused_moe.oracle import fp8 as fp8_oracle
from vllm.model_executor.layers.fused_moe.oracle import unquantized as bf16_oracle
from vllm.model_executor.layers.fused_moe.prepare_finalize import no_dp_ep

from tempod.calibrate.deployment import Deployment
from tempod.calibrate.kernels import build_pipeline
from tempod.calibrate.shape import Shape

ON_HOPPER = (TritonExperts, FlashInferExperts, FlashInferCuteDSLSm90Experts)


class Hopper:
    """The platform as vLLM's two kernel selectors see it."""

    def is_cuda(self):
        return True

    def is_device_capability(self, capability):
        return capability == 90

    is_device_capability_family = is_device_capability

    def __getattr__(self, name):
        return lambda *_: False


def as_on_hopper():
    """Returns a list of the kernel calls: each one's class, first weight and Triton settings."""
    calls = []

    def apply(self, output, hidden_states, w1, w2, topk_weights, topk_ids, **_):
        calls.append((type(self), w1.data_ptr(), get_config()))
        scales = [self.w1_scale, self.w2_scale, self.block_shape]
        if type(self) is FlashInferCuteDSLSm90Experts:  # up and gate take turns, 32 rows each
            w1 = w1.unflatten(1, (-1, 2, 32)).flip(2).transpose(1, 2).flatten(1, 3)
        elif type(self) is FlashInferExperts:  # up comes before gate
            w1 = w1.view(torch.uint8).roll(w1.shape[1] // 2, 1).view(w1.dtype)
            scales[0] = self.w1_scale.roll(1, 1)
        output.copy_(fused_experts(hidden_states, w1, w2, topk_weights, topk_ids, *scales))

    fp8_oracle.current_platform = bf16_oracle.current_platform = Hopper()
    unquantized.select_unquantized_moe_backend = bf16_oracle.select_unquantized_moe_backend
    no_dp_ep.moe_kernel_quantize_input = lambda tokens, *_, **__: (tokens, None)
    for experts in ON_HOPPER:
        experts._supports_current_device = staticmethod(lambda: True)
        experts._supports_quant_scheme = staticmethod(lambda *_: True)
        experts.apply = apply
    return calls


def build(kernel, dtype):
    return build_pipeline(kernel, Shape(256, 128, dtype), torch.device("cpu"), Deployment(8, 4, 2))


@pytest.mark.parametrize(
    ("kernel", "dtype", "name", "experts"),
    [
        ("auto", "fp8", "cutlass", FlashInferExperts),  # but Triton, for a layer on one rank
        ("auto", "bf16", "cutedsl", FlashInferCuteDSLSm90Experts),
        ("triton", "fp8", "triton", TritonExperts),
    ],
)
def test_the_kernel_is_vllms_choice_for_the_group(kernel, dtype, name, experts):
    def work(_):
        calls = as_on_hopper()
        pipeline = build(kernel, dtype)
        pipeline.check("contiguous")  # It raises unless the reference agrees.
        run = pipeline.prepare("contiguous", [3, 0, 5, 0], copies=3)
        calls.clear()
        run()
        assert pipeline.name == name
        assert [call[0] for call in calls] == [experts] * 3
        assert len({call[1] for call in calls}) == 3

    on_forked_ranks(1, work)


def test_tritons_tile_is_that_of_the_whole_batch():
    def work(_):
        calls = as_on_hopper()
        pipeline = build("triton", "fp8")
        for mean, tile in [(1, 16), (10, 64)]:  # batches of 16 and 160 tokens
            pipeline.prepare("contiguous", [3, 0, 5, 0], expected_tokens=mean)()
            assert calls[-1][2]["BLOCK_SIZE_M"] == tile

    on_forked_ranks(1, work)
