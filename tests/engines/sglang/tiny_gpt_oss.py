"""A gpt-oss checkpoint in MXFP4, whose experts can be told apart once loaded. It is never run."""

import json

import torch
from safetensors.torch import save_file
from tiny_model import EXPERTS
from transformers import GptOssConfig

LAYERS = 1
_WIDTH = 128


class TinyGptOss:
    def __init__(self, folder):
        self.folder = folder
        config = GptOssConfig(
            architectures=["GptOssForCausalLM"],
            vocab_size=256,
            hidden_size=_WIDTH,
            intermediate_size=_WIDTH,
            num_hidden_layers=LAYERS,
            num_local_experts=EXPERTS,
            num_experts_per_tok=2,
            num_attention_heads=4,
            num_key_value_heads=2,
            head_dim=32,
        ).to_dict()
        config |= {"swiglu_limit": 7.0, "quantization_config": {"quant_method": "mxfp4"}}
        (folder / "config.json").write_text(json.dumps(config))
        tensors = {}
        for name, rows in (("gate_up_proj", 2 * _WIDTH), ("down_proj", _WIDTH)):
            name = f"model.layers.0.mlp.experts.{name}"
            tensors[f"{name}_blocks"] = _numbered(rows, _WIDTH // 32, 16)
            tensors[f"{name}_scales"] = _numbered(rows, _WIDTH // 32)
            tensors[f"{name}_bias"] = _numbered(rows).bfloat16()
        save_file(tensors, folder / "model.safetensors")


def _numbered(*shape):
    """Each expert's part is filled with its id."""
    return torch.stack([torch.full(shape, expert, dtype=torch.uint8) for expert in range(EXPERTS)])
