"""A seeded Qwen3-MoE checkpoint, and what it computes with no replicas and no ranks."""

import json

import torch
from cpu_kernels import expert
from safetensors.torch import save_file
from torch.nn.functional import rms_norm

VOCABULARY, HIDDEN, FFN, EXPERTS, TOP_K = 128, 32, 64, 8, 2
DENSE_LAYER, MOE_LAYERS = 0, (1, 2, 3)
CONFIG = {
    "architectures": ["Qwen3MoeForCausalLM"],
    "model_type": "qwen3_moe",
    "vocab_size": VOCABULARY,
    "hidden_size": HIDDEN,
    "intermediate_size": FFN,
    "moe_intermediate_size": FFN,
    "num_experts": EXPERTS,
    "num_experts_per_tok": TOP_K,
    "norm_topk_prob": True,
    "num_hidden_layers": 4,
    "mlp_only_layers": [DENSE_LAYER],
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "max_position_embeddings": 128,
    "rms_norm_eps": 1e-6,
}


def _mlps(layer):
    prefix = f"model.layers.{layer}.mlp"
    return [prefix] if layer == DENSE_LAYER else [f"{prefix}.experts.{e}" for e in range(EXPERTS)]


def _weights():
    shapes = dict.fromkeys(("model.embed_tokens", "lm_head"), (VOCABULARY, HIDDEN))
    norms = ["model.norm"]
    for layer in (DENSE_LAYER, *MOE_LAYERS):
        norms += [f"model.layers.{layer}.{at}_layernorm" for at in ("input", "post_attention")]
        for mlp in _mlps(layer):
            shapes |= dict.fromkeys((f"{mlp}.gate_proj", f"{mlp}.up_proj"), (FFN, HIDDEN))
            shapes[f"{mlp}.down_proj"] = (HIDDEN, FFN)
    shapes |= {f"model.layers.{layer}.mlp.gate": (EXPERTS, HIDDEN) for layer in MOE_LAYERS}
    random = torch.Generator().manual_seed(1)
    weights = {name: torch.randn(shape, generator=random) / 6 for name, shape in shapes.items()}
    return weights | {name: torch.ones(HIDDEN) for name in norms}


WEIGHTS = _weights()


def save_checkpoint(folder):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    save_file({f"{name}.weight": each for name, each in WEIGHTS.items()}, folder / "w.safetensors")
    return str(folder)


def _mlp(name, tokens):
    gate_and_up = torch.cat([WEIGHTS[f"{name}.gate_proj"], WEIGHTS[f"{name}.up_proj"]])
    return expert(tokens, gate_and_up, WEIGHTS[f"{name}.down_proj"])


def reference(token_ids):
    """The last hidden states, and the logical ids as [MoE layers, tokens, top-k]."""
    stream = WEIGHTS["model.embed_tokens"][token_ids]
    stream = stream + _mlp(*_mlps(DENSE_LAYER), rms_norm(stream, [HIDDEN], eps=1e-6))
    routed = []
    for layer in MOE_LAYERS:
        tokens = rms_norm(stream, [HIDDEN], eps=1e-6)
        logits, ids = (tokens @ WEIGHTS[f"model.layers.{layer}.mlp.gate"].T).topk(TOP_K)
        outputs = torch.stack([_mlp(name, tokens) for name in _mlps(layer)], dim=1)
        chosen = outputs.take_along_dim(ids[..., None], dim=1)
        stream = stream + (logits.softmax(-1)[..., None] * chosen).sum(1)
        routed.append(ids)
    return rms_norm(stream, [HIDDEN], eps=1e-6), torch.stack(routed)
