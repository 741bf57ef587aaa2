// tests/engines/models checks these rows against the models that transformers builds.
#include "daemon/formats/model_family.h"

namespace tempod::inline formats {

// The first row that fits is taken.
const std::vector<ModelFamily>& model_families() {
  // clang-format off
  static const std::vector<ModelFamily> families{
      {.names = {"bailing_moe_linear", "BailingMoELinearForCausalLM", "BailingMoeV2_5ForCausalLM"},
       .sglang_loader = SglangLoader::kHasNoRedundantSlots},
      {.names = {"step3_text", "step3_vl"}, .sglang_loader = SglangLoader::kHasNoRedundantSlots},
      {.names = {"gpt_oss", "GptOssForCausalLM"},
       .sglang_loader = SglangLoader::kInOrderIfMxfp4OrQuark},

      {.names = {"aria_text", "cohere2_moe", "deepseek_ocr2_text", "deepseek_v2",
                 "diffusion_gemma_text", "dots1", "flex_olmo", "gemma4", "gemma4_text", "granitemoe",
                 "granitemoe_swa", "granitemoehybrid", "granitemoeshared", "hunyuan_v1_moe",
                 "inkling_text", "inkling2_loop_text", "inkling2_text", "jamba", "jetmoe", "kolibri1",
                 "lara_mini", "llama4_text", "mellum", "minimax", "minimax_m2", "minimax_m3_vl_text",
                 "mistral4", "mixtral", "muse_spark_text", "olmoe", "openai_privacy_filter", "phimoe",
                 "qwen2_moe", "qwen3_5_moe_text", "qwen3_moe", "qwen3_next", "qwen3_omni_moe_text",
                 "qwen3_vl_moe_text", "qwen4_exp_text", "solar_open", "zaya"}},
      {.names = {"afmoe", "axk1", "axk2", "dots3_note_text", "ernie4_5_moe", "exaone_moe", "glm4_moe",
                 "glm4_moe_lite", "glm4v_moe_text", "hy_v3", "hy_v4", "hy_v4_vl_text", "kimi_k2",
                 "kimi_linear", "laguna", "mimo_v2_flash", "minicpm5_moe", "mistral_large4_text",
                 "param2moe", "sarvam_mla", "sarvam_moe", "unlimited_ocr_text"},
       .dense_layers = 1},
      {.names = {"bailing_hybrid", "flint", "kolibri1_1", "lfm2_moe"}, .dense_layers = 2},
      {.names = {"beam", "deepseek_v3", "deepseek_v32", "glm5_next_text", "glm_moe_dsa", "step3p5"},
       .dense_layers = 3},

      {.names = {"dbrx"}, .ffn_key = "ffn_hidden_size"},
      {.names = {"deepseek_v4", "deepseek_v41", "deepseek_v41_text"}, .fp8_may_be_fp4 = true},
      {.names = {"ergo"}, .matrices = 2, .dense_layers = 1},
      {.names = {"ernie4_5_moe_vl", "ernie4_5_vl_moe_text"}, .dense_layers = 1,
       .lists_by_modality = true},
      // Each of its layers has two attention blocks, which num_hidden_layers may count.
      {.names = {"longcat_flash"}, .own_key = "zero_expert_num", .layers_key = "num_layers",
       .dtype = "bf16"},
      {.names = {"nemotron_h", "nemotron4_text"}, .own_key = "hybrid_override_pattern",
       .matrices = 2},

      {.names = {"doge"}, .refusal = "its experts are single neurons, which no engine dispatches"},
      {.names = {"nemotron_h_puzzle"}, .refusal = "its experts differ from layer to layer"},
      {.names = {"nllb-moe", "switch_transformers"},
       .refusal = "it has experts in an encoder too, and no engine serves it expert-parallel"},
  };
  // clang-format on
  return families;
}

}  // namespace tempod::inline formats
