// tests/engines/models checks these rows against the models that transformers builds.
#include "daemon/formats/model_family.h"

namespace tempod::inline formats {

// The first row that fits is taken.
const std::vector<ModelFamily>& model_families() {
  using enum MoeTensors;
  // clang-format off
  static const std::vector<ModelFamily> families{
      {.names = {"bailing_moe_linear", "BailingMoELinearForCausalLM", "BailingMoeV2_5ForCausalLM"},
       .sglang_loader = SglangLoader::kHasNoRedundantSlots},
      {.names = {"step3_text", "step3_vl"}, .sglang_loader = SglangLoader::kHasNoRedundantSlots},
      {.names = {"gpt_oss", "GptOssForCausalLM"},
       .sglang_loader = SglangLoader::kInOrderIfMxfp4OrQuark, .moe_tensors = kInBlock},

      {.names = {"aria_text", "deepseek_ocr2_text", "diffusion_gemma_text", "dots1",
                 "granitemoe_swa", "inkling_text", "inkling2_loop_text", "inkling2_text", "jamba",
                 "jetmoe", "kolibri1", "lara_mini", "minimax", "mistral4", "muse_spark_text",
                 "openai_privacy_filter", "qwen3_omni_moe_text", "solar_open", "zaya"}},
      {.names = {"cohere2_moe", "deepseek_v2", "flex_olmo", "granitemoe", "granitemoehybrid",
                 "granitemoeshared", "hunyuan_v1_moe", "llama4_text", "mellum", "minimax_m2",
                 "minimax_m3_vl_text", "mixtral", "olmoe", "phimoe", "qwen2_moe", "qwen3_5_moe_text",
                 "qwen3_moe", "qwen3_next", "qwen3_vl_moe_text", "qwen4_exp_text"},
       .moe_tensors = kInBlock},
      {.names = {"gemma4", "gemma4_text"}, .moe_tensors = kInLayer},
      {.names = {"afmoe", "ernie4_5_moe", "exaone_moe", "glm4_moe", "glm4_moe_lite",
                 "glm4v_moe_text", "hy_v3", "kimi_linear", "laguna", "mimo_v2_flash",
                 "minicpm5_moe"},
       .dense_layers = 1, .moe_tensors = kInBlock},
      {.names = {"kimi_k2"}, .dense_layers = 1, .router_groups = 8, .moe_tensors = kInBlock},
      {.names = {"axk1"}, .dense_layers = 1, .router_groups = 8},
      {.names = {"axk2", "dots3_note_text", "hy_v4", "hy_v4_vl_text", "mistral_large4_text",
                 "param2moe", "sarvam_mla", "sarvam_moe", "unlimited_ocr_text"},
       .dense_layers = 1},
      {.names = {"bailing_hybrid"},
       .dense_layers = 2, .router_groups = 8, .moe_tensors = kInBlock},
      {.names = {"flint", "lfm2_moe"}, .dense_layers = 2, .moe_tensors = kInBlock},
      {.names = {"kolibri1_1"}, .dense_layers = 2},
      {.names = {"beam", "deepseek_v3", "deepseek_v32"},
       .dense_layers = 3, .router_groups = 8, .moe_tensors = kInBlock},
      {.names = {"glm5_next_text", "glm_moe_dsa", "step3p5"},
       .dense_layers = 3, .moe_tensors = kInBlock},

      {.names = {"dbrx"}, .ffn_key = "ffn_hidden_size"},
      {.names = {"deepseek_v4"}, .fp8_may_be_fp4 = true, .moe_tensors = kInBlock},
      {.names = {"deepseek_v41", "deepseek_v41_text"}, .fp8_may_be_fp4 = true},
      {.names = {"ergo"}, .matrices = 2, .dense_layers = 1},
      {.names = {"ernie4_5_moe_vl", "ernie4_5_vl_moe_text"}, .dense_layers = 1,
       .lists_by_modality = true},
      // Each of its layers has two attention blocks, which num_hidden_layers may count.
      {.names = {"longcat_flash"}, .own_key = "zero_expert_num", .layers_key = "num_layers",
       .dtype = "bf16", .moe_tensors = kInBlock},
      {.names = {"nemotron_h"}, .own_key = "hybrid_override_pattern", .matrices = 2,
       .moe_tensors = kInBlock},
      {.names = {"nemotron4_text"}, .matrices = 2},

      {.names = {"doge"}, .refusal = "its experts are single neurons, which no engine dispatches"},
      {.names = {"nemotron_h_puzzle"}, .refusal = "its experts differ from layer to layer"},
      {.names = {"nllb-moe", "switch_transformers"},
       .refusal = "it has experts in an encoder too, and no engine serves it expert-parallel"},
  };
  // clang-format on
  return families;
}

}  // namespace tempod::inline formats
