"""A DeepSeek-V3 with seeded random weights, and transformers' own logits for it."""

import torch
from transformers import DeepseekV3Config, DeepseekV3ForCausalLM

LAYERS = 4
MOE_LAYERS = [1, 2, 3]
EXPERTS = 8
SLOTS = 12
TOP_K = 2
VOCABULARY = 256
HIDDEN = 128
FFN = 64


class TinyModel:
    def __init__(self, folder):
        self.folder = folder
        config = DeepseekV3Config(
            vocab_size=VOCABULARY,
            hidden_size=HIDDEN,
            intermediate_size=128,
            moe_intermediate_size=FFN,
            num_hidden_layers=LAYERS,
            first_k_dense_replace=MOE_LAYERS[0],
            moe_layer_freq=1,
            n_routed_experts=EXPERTS,
            num_experts_per_tok=TOP_K,
            n_group=1,
            topk_group=1,
            topk_method="noaux_tc",
            scoring_func="sigmoid",
            num_attention_heads=4,
            num_key_value_heads=4,
            kv_lora_rank=16,
            q_lora_rank=16,
            qk_rope_head_dim=8,
            qk_nope_head_dim=16,
            v_head_dim=16,
            max_position_embeddings=512,
            rope_scaling={
                "rope_type": "yarn",
                "factor": 2.0,
                "original_max_position_embeddings": 256,
                "mscale": 1.0,
                "mscale_all_dim": 1.0,
            },
            initializer_range=0.2,  # large enough that one wrong expert shows in the logits
        )
        torch.manual_seed(0)
        self._reference = DeepseekV3ForCausalLM(config).eval()
        self._reference.save_pretrained(folder)

    @torch.no_grad()
    def next_logits(self, prompts):
        return torch.stack([self._reference(torch.tensor([p])).logits[0, -1] for p in prompts])
