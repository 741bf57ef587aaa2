"""Plain-torch stand-ins for the GPU libraries. Each insists on what the real one insists on."""

import sys
from contextlib import nullcontext
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import torch

FP8 = torch.float8_e4m3fn
BLOCK = 128


def widened(operand, rows_a_scale):
    """A bf16 tensor, or an fp8 one and its block scales, as float32."""
    if isinstance(operand, torch.Tensor):
        assert operand.dtype == torch.bfloat16 and operand.is_contiguous()
        return operand.float()
    values, scales = operand
    assert values.dtype == FP8 and values.is_contiguous() and scales.dtype == torch.float32
    spread = scales.repeat_interleave(rows_a_scale, -2).repeat_interleave(BLOCK, -1)
    assert spread.shape == values.shape
    return values.float() * spread


def deepgemm_operands(a, b, d, layout, is_fp8):
    assert isinstance(a, tuple) == isinstance(b, tuple) == is_fp8
    assert d.dtype == torch.bfloat16 and d.is_contiguous()
    assert layout.dtype == torch.int32 and layout.is_contiguous()
    if is_fp8:
        # In any other order DeepGEMM would transpose them in a launch of its own.
        assert a[1].mT.is_contiguous() and a[1].shape[-2] % 4 == 0 and b[1].is_contiguous()
    d.fill_(torch.nan)
    return widened(a, 1), widened(b, BLOCK)


def masked_gemm(is_fp8):
    def gemm(a, b, d, masked_m, expected_m):
        a, b = deepgemm_operands(a, b, d, masked_m, is_fp8)
        assert len(a) == len(b) == len(d) == len(masked_m) and expected_m > 0
        for slot, count in enumerate(masked_m.tolist()):
            d[slot, :count] = a[slot, :count] @ b[slot].T

    return gemm


def contiguous_gemm(is_fp8):
    def gemm(a, b, d, slots):
        a, b = deepgemm_operands(a, b, d, slots, is_fp8)
        assert a.dim() == 2 and len(a) == len(d) == len(slots) and len(a) % BLOCK == 0
        for start in range(0, len(a), BLOCK):  # A block's first row names its slot.
            assert slots[start] >= 0
            d[start : start + BLOCK] = a[start : start + BLOCK] @ b[slots[start]].T

    return gemm


def transform_scales(sf, mn, k, recipe, num_groups, is_sfa):
    assert sf.shape == (num_groups, mn // recipe[1], k // recipe[2]) and not is_sfa
    return sf


def fused_experts(inputs, w1, w2, gates, picks, w1_scale=None, w2_scale=None, block_shape=None):
    assert inputs.dtype == torch.bfloat16 and inputs.is_contiguous()
    assert picks.shape == gates.shape == (len(inputs), 1)
    assert picks.dtype == torch.int32 and gates.dtype == torch.float32
    if w1_scale is not None:
        assert block_shape == [BLOCK, BLOCK]
        w1, w2 = (w1, w1_scale), (w2, w2_scale)
    outputs = torch.empty_like(inputs)
    for slot, (first, second) in enumerate(
        zip(widened(w1, BLOCK), widened(w2, BLOCK), strict=True)
    ):
        mine = picks[:, 0] == slot
        gate, up = (inputs[mine].float() @ first.T).chunk(2, dim=1)
        outputs[mine] = ((torch.nn.functional.silu(gate) * up) @ second.T * gates[mine]).bfloat16()
    return outputs


def sglang_experts(hidden_states, w1, w2, topk_output, moe_runner_config, use_fp8_w8a8, **scales):
    assert use_fp8_w8a8 == (w1.dtype == FP8)
    assert moe_runner_config.no_combine and not moe_runner_config.inplace
    gates, picks = topk_output.topk_weights, topk_output.topk_ids
    return fused_experts(hidden_states, w1, w2, gates, picks, **scales).unsqueeze(1)


def scaled_grouped_mm(a, b, scale_a, scale_b, offs, **options):
    """torch's fp8 grouped GEMM, which has no CPU kernel. Its own checks run on meta tensors."""
    operands = (a, b, scale_a, scale_b, offs)
    described = torch.ops.aten._scaled_grouped_mm(*(x.to("meta") for x in operands), **options)
    assert a.is_contiguous() and b.mT.is_contiguous() and offs[-1] == len(a)
    assert scale_a.shape == (len(a),) and scale_b.shape == (len(b), b.shape[2])
    rows = torch.tensor_split(a.float() * scale_a[:, None], offs[:-1].tolist())
    products = [part @ (b[slot].float() * scale_b[slot]) for slot, part in enumerate(rows)]
    return torch.cat(products).to(described.dtype)


DEEPGEMM = {
    "m_grouped_fp8_gemm_nt_masked": masked_gemm(is_fp8=True),
    "fp8_m_grouped_gemm_nt_masked": masked_gemm(is_fp8=True),
    "m_grouped_bf16_gemm_nt_masked": masked_gemm(is_fp8=False),
    "m_grouped_fp8_gemm_nt_contiguous": contiguous_gemm(is_fp8=True),
    "m_grouped_bf16_gemm_nt_contiguous": contiguous_gemm(is_fp8=False),
    "get_mk_alignment_for_contiguous_layout": lambda: BLOCK,
    "transform_sf_into_required_layout": transform_scales,
}
MODULES = {
    "deepgemm": {"deep_gemm": DEEPGEMM},
    "vllm": {
        "vllm": {},
        "vllm.third_party.deep_gemm": DEEPGEMM,
    },
    "sglang": {
        "sglang": {},
        "sglang.srt.server_args": {
            "ServerArgs": SimpleNamespace,
            "set_global_server_args_for_scheduler": lambda server_args: None,
        },
        "sglang.srt.layers.moe.moe_runner.base": {"MoeRunnerConfig": SimpleNamespace},
        "sglang.srt.layers.moe.moe_runner.triton_utils.fused_moe": {
            "fused_experts": sglang_experts
        },
        "sglang.srt.layers.moe.moe_runner.triton_utils": {
            "override_config_lookup": lambda num_tokens, top_k: nullcontext()
        },
        "sglang.srt.layers.moe.topk": {"StandardTopKOutput": SimpleNamespace},
    },
}


def install(monkeypatch, kernel, capability=(9, 0)):
    """Puts a kernel's stand-ins in its library's place, and returns the list of calls to them."""
    calls = []
    if kernel == "sglang":
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)

    def recording(module, name, function):
        def call(*args, **kwargs):
            calls.append(SimpleNamespace(module=module, name=name, args=args, kwargs=kwargs))
            return function(*args, **kwargs)

        return call

    if kernel == "torch":
        monkeypatch.setattr(torch, "_scaled_grouped_mm", scaled_grouped_mm)
    for module_name, functions in MODULES.get(kernel, {}).items():
        module = ModuleType(module_name)
        module.__spec__ = ModuleSpec(module_name, loader=None)
        for name, function in functions.items():
            setattr(module, name, recording(module_name, name, function))
        monkeypatch.setitem(sys.modules, module_name, module)
    return calls
