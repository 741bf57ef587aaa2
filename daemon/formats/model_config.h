// What tempod needs of a Hugging Face config.json.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "daemon/model/profile.h"

namespace tempod::inline formats {

struct ModelConfig {
  int experts = 0;  // routed ones; shared experts are not dispatched
  int top_k = 0;
  int hidden = 0;  // the width that an expert takes in, which a latent MoE narrows
  int ffn = 0;
  int moe_layers = 0;
  std::string dtype = {};  // of the experts' weights: "fp8", "bf16"; empty if the file has none

  Hardware hardware() const { return {.dtype = dtype, .hidden = hidden, .ffn = ffn}; }
  bool operator==(const ModelConfig&) const = default;
};

// Refuses a dense model.
ModelConfig model_config_from_json(const nlohmann::json& config);
// `path` is the file, or a model's folder.
std::string model_config_file(const std::string& path);
ModelConfig read_model_config(const std::string& path);

}  // namespace tempod::inline formats
