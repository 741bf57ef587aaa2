"""Each quantisation method that the installed engine loads gives its type, or is refused."""

import ast
import json
import subprocess
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import pytest

import tempod

_EXPERTS = "model.layers.0.mlp.experts"
_FOUR_BITS = {"bits": 4, "group_size": 128}
_FIXED = {
    "fp8": "deepseek_v4_fp8 fbgemm_fp8 fp8 fp8_per_block fp8_per_channel fp8_per_tensor "
    "modelopt_fp8 modelopt_mxfp8 mxfp8 w8a8_fp8",
    "int8": "auto-round-int8 blockwise_int8 experts_int8 int8_per_channel_weight_only mlx_q8 "
    "modelopt_int8 w8a8_int8",
    "fp4": "gpt_oss_mxfp4 minimax_m3_nvfp4 modelopt_fp4 mxfp4 mxfp_w4a8 nvfp4_online "
    "nvfp4_per_token petit_nvfp4 quark_mxfp4",
    "int4": "mlx_q4 quark_int4fp8_moe w4afp8",
    None: "gguf humming lut_b_moe mxfp4_hadamard32 nvfp4_weight_only online torchao",
}
# By method: its settings, and the experts' type under them. None stands for a refusal.
_CASES = {
    **{method: ({}, dtype) for dtype, methods in _FIXED.items() for method in methods.split()},
    **dict.fromkeys(["awq", "auto_awq", "awq_marlin", "moe_wna16"], (_FOUR_BITS, "int4")),
    **dict.fromkeys(["gptq", "auto_gptq", "gptq_marlin"], ({"bits": 8}, "int8")),
    "auto-round": (_FOUR_BITS, "int4"),
    "inc": ({"bits": 4, "data_type": "mx_fp"}, "fp4"),
    "bitsandbytes": ({"load_in_4bit": False, "load_in_8bit": True}, "int8"),
    "compressed-tensors": (
        {
            "config_groups": {
                "g": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int"}}
            }
        },
        "int4",
    ),
    "inkling2": (
        {"model": {"parameter_groups": [{"tensors": [_EXPERTS], "compute_dtype": "nvfp4"}]}},
        "fp4",
    ),
    "modelopt": ({"quant_algo": "NVFP4"}, "fp4"),
    "modelopt_mixed": (
        {
            "quant_algo": "MIXED_PRECISION",
            "quantized_layers": {_EXPERTS: {"quant_algo": "W4A8_AWQ"}},
        },
        "int4",
    ),
    "modelslim": ({f"{_EXPERTS}.0.up_proj.weight": "W8A8_DYNAMIC"}, "int8"),
    "quark": ({"global_quant_config": {"weight": {"dtype": "fp8_e4m3"}}}, "fp8"),
}


def _methods():
    """Read from the source, which lists those of every platform."""
    for engine, package in [("sglang", "sglang/srt"), ("vllm", "vllm/model_executor")]:
        try:
            file = distribution(engine).locate_file(f"{package}/layers/quantization/__init__.py")
        except PackageNotFoundError:
            continue
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Dict):
                yield from (key.value for key in node.keys if key is not None)
            elif isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Literal":
                yield from ast.literal_eval(node.slice)


def _read(folder, method, settings):
    config = {"num_experts": 8, "num_experts_per_tok": 2, "num_hidden_layers": 1}
    config |= {"hidden_size": 64, "moe_intermediate_size": 32, "dtype": "bfloat16"}
    config["quantization_config"] = {"quant_method": method, **settings}
    (folder / "config.json").write_text(json.dumps(config))
    program = Path(tempod.__file__).parent / "bin/tempoctl"
    command = [program, "profile", "--model", folder, "--gpu=H200", "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode == 0:
        return json.loads(finished.stdout)["model"]["dtype"]
    assert "--dtype" in finished.stderr
    return None


@pytest.mark.parametrize("method", sorted(set(_methods())))
def test_a_method_gives_the_experts_type_and_never_the_activations(folder, method):
    settings, dtype = _CASES[method]
    assert _read(folder, method, settings) == dtype
    if settings:
        assert _read(folder, method, {}) is None
