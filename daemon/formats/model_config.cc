#include "daemon/formats/model_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"
#include "daemon/model/data_type.h"
#include "proto/rules/limits.h"

namespace tempod::inline formats {
namespace {

constexpr std::size_t kMaxConfigBytes = 16 << 20;  // quantisers list thousands of modules

// The names that model families give one setting, the most specific first.
using Keys = std::initializer_list<const char*>;

// Null counts as absent, as it does in transformers.
const Json* find(const Json& object, Keys keys) {
  for (const char* key : keys) {
    if (object.contains(key) && !object[key].is_null()) return &object[key];
  }
  return nullptr;
}

std::optional<int> find_whole(const Json& object, Keys keys, int low, int high) {
  for (const char* key : keys) {
    if (const Json* value = find(object, {key})) return whole_number_of(*value, key, low, high);
  }
  return std::nullopt;
}

int required_whole(const Json& object, Keys keys, int high) {
  if (const std::optional<int> value = find_whole(object, keys, 1, high)) return *value;
  refuse("it has none of the keys ", fmt::to_string(fmt::join(keys, ", ")),
         "; give a model's Hugging Face config.json, or add the key");
}

int count_moe_layers(const Json& model) {
  const int layers = required_whole(model, {"num_hidden_layers", "num_layers"}, kMaxLayers);
  if (const Json* kinds = find(model, {"mlp_layer_types"})) {
    return std::ranges::count(list_of(*kinds, "mlp_layer_types", kMaxLayers), Json("sparse"));
  }
  if (const Json* pattern = find(model, {"hybrid_override_pattern"})) {
    return std::ranges::count(text_of(*pattern, "hybrid_override_pattern"), 'E');
  }
  if (const Json* flags = find(model, {"moe_layer_freq"}); flags != nullptr && flags->is_array()) {
    return std::ranges::count(whole_numbers_of(*flags, "moe_layer_freq", kMaxLayers, 0, 1), 1);
  }
  const int first =
      find_whole(model, {"first_k_dense_replace", "num_dense_layers"}, 0, layers).value_or(0);
  // DeepSeek's period starts at layer 0; Qwen's and Llama's ends on an MoE layer.
  const int period = find_whole(model, {"moe_layer_freq"}, 1, layers).value_or(1);
  const int step =
      find_whole(model, {"decoder_sparse_step", "interleave_moe_layer_step"}, 1, layers)
          .value_or(1);
  const Json* dense = find(model, {"mlp_only_layers"});
  int count = 0;
  for (int layer = first; layer < layers; ++layer) {
    const bool listed = dense != nullptr && std::ranges::count(*dense, Json(layer)) > 0;
    count += static_cast<int>(!listed && layer % period == 0 && (layer + 1) % step == 0);
  }
  return count;
}

// compressed-tensors and ModelOpt describe the weights group by group; the experts' are the
// narrowest.
std::string grouped_dtype(const Json& groups) {
  constexpr int kWidest = 32;
  int narrowest = kWidest + 1;
  std::string dtype;
  for (const Json& group : groups) {
    const Json* weights = find(group, {"weights"});
    if (weights == nullptr) continue;
    const int bits = required_whole(*weights, {"num_bits"}, kWidest);
    if (bits >= narrowest) continue;
    narrowest = bits;
    const Json* type = find(*weights, {"type"});
    dtype = fmt::format("{}{}", type != nullptr && *type == "float" ? "fp" : "int", bits);
  }
  return dtype;
}

std::string quantised_dtype(const Json& quantisation) {
  if (const Json* groups = find(quantisation, {"config_groups"})) return grouped_dtype(*groups);
  if (const std::optional<int> bits = find_whole(quantisation, {"bits", "w_bit"}, 1, 32)) {
    return fmt::format("int{}", *bits);
  }
  const Json* method = find(quantisation, {"expert_dtype", "quant_algo", "quant_method"});
  return method != nullptr ? text_of(*method, "the method in quantization_config") : "";
}

// Quantisation overrides `dtype`, which then describes only the activations.
std::string weight_dtype(const Json& model, const Json& config) {
  for (const Json* part : {&model, &config}) {
    if (const Json* name = find(*part, {"expert_dtype"})) return text_of(*name, "expert_dtype");
    if (const Json* method = find(*part, {"quantization_config"})) return quantised_dtype(*method);
  }
  for (const Json* part : {&model, &config}) {
    if (const Json* name = find(*part, {"dtype", "torch_dtype"})) return text_of(*name, "dtype");
  }
  return {};
}

}  // namespace

ModelConfig model_config_from_json(const Json& config) {
  const Json* text = find(config, {"text_config"});
  const Json& model = text != nullptr ? *text : config;
  ModelConfig result;
  result.hidden = required_whole(
      model, {"routed_expert_hidden_size", "moe_latent_size", "hidden_size"}, kMaxExpertWidth);
  const Keys expert_keys{"n_routed_experts", "num_routed_experts", "num_experts",
                         "num_local_experts", "moe_num_experts"};
  result.experts = find_whole(model, expert_keys, 0, kMaxExperts).value_or(0);
  if (result.experts <= 1) {
    refuse("this is a dense model, with nothing to dispatch: it has no experts under ",
           fmt::to_string(fmt::join(expert_keys, ", ")));
  }
  result.top_k = required_whole(
      model, {"num_experts_per_tok", "num_experts_per_token", "experts_per_token", "moe_topk"},
      std::min(result.experts, kMaxTopK));
  result.ffn = required_whole(
      model, {"moe_intermediate_size", "expert_ffn_hidden_size", "intermediate_size"},
      kMaxExpertWidth);
  result.moe_layers = count_moe_layers(model);
  if (result.moe_layers == 0) refuse("this is a dense model: none of its layers has experts");
  result.dtype = data_type_name(weight_dtype(model, config));
  result.hardware().validate();
  return result;
}

std::string model_config_file(const std::string& path) {
  const std::filesystem::path given(path);
  return std::filesystem::is_directory(given) ? given / "config.json" : given;
}

ModelConfig read_model_config(const std::string& path) {
  const std::string file = model_config_file(path);
  std::ifstream input = open_input(file);
  return naming(file, [&] {
    return model_config_from_json(parse_json_object(read_until(input, EOF, kMaxConfigBytes)));
  });
}

}  // namespace tempod::inline formats
