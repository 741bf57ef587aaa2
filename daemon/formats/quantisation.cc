#include "daemon/formats/quantisation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>

#include "daemon/formats/input_file.h"
#include "daemon/formats/model_keys.h"
#include "daemon/model/data_type.h"
#include "daemon/model/name_matching.h"

namespace tempod::inline formats {
namespace {

using TypeSet = std::set<std::string>;

// Quantisers often spare a few layers. One type stands for all if this share of layers has it.
constexpr double kLeastShare = 0.8;
constexpr int kMaxBits = 32;

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

// The type that each method gives experts; empty where its settings tell. Those that are missing,
// such as GGUF and torchao, keep that in the weights' files.
std::string type_of_method(const std::string& method) {
  static const std::map<std::string_view, std::vector<std::string_view>> methods_by_type{
      {"fp8",
       {"deepseek_v4_fp8", "fbgemm_fp8", "fp8", "fp8_per_block", "fp8_per_channel",
        "fp8_per_tensor", "modelopt_fp8", "modelopt_mxfp8", "mxfp8", "w8a8_fp8"}},
      {"int8",
       {"auto-round-int8", "blockwise_int8", "experts_int8", "int8_per_channel_weight_only",
        "mlx_q8", "modelopt_int8", "w8a8_int8"}},
      {"fp4",
       {"gpt_oss_mxfp4", "minimax_m3_nvfp4", "modelopt_fp4", "mxfp4", "mxfp_w4a8", "nvfp4",
        "nvfp4_online", "nvfp4_per_token", "petit_nvfp4", "quark_mxfp4"}},
      {"int4", {"mlx_q4", "quark_int4fp8_moe", "w4afp8"}},
      {"",
       {"", "auto-round", "auto_awq", "auto_gptq", "awq", "awq_marlin", "bitsandbytes",
        "compressed-tensors", "gptq", "gptq_marlin", "inc", "inkling2", "modelopt",
        "modelopt_mixed", "modelslim", "moe_wna16", "quark"}}};
  for (const auto& [type, methods] : methods_by_type) {
    if (std::ranges::count(methods, method) > 0) return std::string(type);
  }
  refuse("the quantisation method ", excerpt(method), " does not tell it");
}

// Of one way to quantise, which is a name or an object; empty if it does not say.
std::string type_of_scheme(const Json& scheme) {
  if (scheme.is_string()) {
    const DataType* type = find_data_type(scheme.get<std::string>());
    return type != nullptr ? std::string(type->name) : "";
  }
  if (scheme.is_array()) {  // Quark's stages: the weights end up in the narrowest
    TypeSet stages;
    for (const Json& stage : scheme) stages.insert(type_of_scheme(stage));
    for (const char* type : {"fp4", "int4"}) {
      if (stages.contains(type)) return type;
    }
    return stages.size() == 1 ? *stages.begin() : "";
  }
  if (const Json* bits = find_member(scheme, {"num_bits", "bits", "w_bit"})) {
    const Json* kind = find_member(scheme, {"type", "data_type"});
    const auto width = whole_number_of(*bits, "the number of bits", 1, kMaxBits);
    const bool is_float = kind != nullptr && mentions(kind->dump(), {"float", "fp"});
    return width == 16 ? "bf16" : fmt::format("{}{}", is_float ? "fp" : "int", width);
  }
  if (scheme.contains("load_in_4bit") && scheme["load_in_4bit"] == true) return "int4";
  if (scheme.contains("load_in_8bit") && scheme["load_in_8bit"] == true) return "int8";
  const Json* inner = find_member(
      scheme, {"quant_algo", "global_quant_config", "weights", "weight", "compute_dtype", "dtype"});
  return inner != nullptr ? type_of_scheme(*inner) : "";
}

// `pattern` is a module's name, a glob or a regular expression.
bool names_routed_experts(std::string_view pattern) {
  if (mentions(pattern, {"(?!", "mtp", "nextn", "visual", "vision", "bias", "norm", "router"})) {
    return false;
  }
  const std::vector<std::string> words = words_of(pattern);
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at] == "experts" && (at == 0 || words[at - 1] != "shared")) return true;
  }
  return mentions(pattern, {"FusedMoE", "RoutedExperts", "moe.up_proj", "w13_weight"}) &&
         !mentions(pattern, {"shared"});
}

// The types that settings give to modules by name, for those that are routed experts.
class ExpertRules {
 public:
  void add(const std::string& pattern, const std::string& type) {
    if (type.empty() || !names_routed_experts(pattern)) return;
    const std::vector<std::string> words = words_of(pattern);
    const auto first = std::ranges::find(words, "layers");
    const auto last = std::find(first, words.end(), "experts");
    std::vector<int> layers;
    for (auto word = first; word != last; ++word) {
      int layer = 0;
      const char* end = word->data() + word->size();
      if (std::from_chars(word->data(), end, layer).ptr == end) layers.push_back(layer);
    }
    if (layers.empty()) {
      in_all_.insert(type);
    } else if (layers.size() == 1 && !mentions(pattern, {"["})) {
      by_layer_[layers.front()].insert(type);
    } else {
      in_some_.insert(type);
    }
  }

  void add_all(const Json* patterns, const std::string& type) {
    if (patterns == nullptr) return;
    for (const Json& pattern : *patterns) add(text_of(pattern, "a module's name"), type);
  }

  // `others` is the type of modules that no rule names; it may be empty.
  TypeSet types_in(int layer, const TypeSet& others) const {
    if (by_layer_.contains(layer)) return by_layer_.at(layer);
    TypeSet types = in_all_.empty() ? others : in_all_;
    types.insert(in_some_.begin(), in_some_.end());
    types.erase("");
    return types;
  }

 private:
  std::map<int, TypeSet> by_layer_;
  TypeSet in_all_;
  TypeSet in_some_;  // a regular expression picks the layers
};

ExpertRules expert_rules(const Json& settings, const std::string& plain) {
  ExpertRules rules;
  for (const char* key :
       {"ignore", "ignored_layers", "exclude", "exclude_modules", "modules_to_not_convert"}) {
    rules.add_all(find_member(settings, {key}), plain);
  }
  const Json* by_name =
      find_member(settings, {"quantized_layers", "layer_quant_config", "extra_config", "dynamic"});
  // ModelSlim's file has the modules at its top level.
  for (const auto& [name, scheme] : (by_name != nullptr ? *by_name : settings).items()) {
    const bool is_spared = name.starts_with("-:") || scheme == "FLOAT";
    rules.add(name, is_spared ? plain : type_of_scheme(scheme));
  }
  const Json* groups = find_member(settings, {"config_groups"});
  if (const Json* model = find_member(settings, {"model"}); groups == nullptr && model != nullptr) {
    groups = find_member(*model, {"parameter_groups"});
  }
  if (groups == nullptr) return rules;
  for (const Json& group : *groups) {
    rules.add_all(find_member(group, {"targets", "tensors"}), type_of_scheme(group));
  }
  return rules;
}

// Of experts that no rule names.
TypeSet default_types(const Json& settings, const std::string& plain) {
  if (std::string type = type_of_method(quantisation_method(settings)); !type.empty())
    return {type};
  const Json* groups = find_member(settings, {"config_groups"});
  if (groups == nullptr) return {type_of_scheme(settings)};
  const auto is_elsewhere = [](const Json& target) {
    return mentions(target.dump(), {"attn", "attention", "lm_head", "embed", "shared"}) &&
           !mentions(target.dump(), {"(?!"});
  };
  TypeSet types;
  for (const Json& group : *groups) {
    const Json* targets = find_member(group, {"targets"});
    if (targets == nullptr || !std::ranges::all_of(*targets, is_elsewhere)) {
      types.insert(type_of_scheme(group));
    }
  }
  return types.empty() && !groups->empty() ? TypeSet{plain} : types;
}

}  // namespace

std::string quantisation_method(const Json& settings) {
  const Json* method = find_member(settings, {"quant_method"});
  std::string name = method != nullptr ? text_of(*method, "quant_method") : "";
  for (char& letter : name) letter = std::tolower(static_cast<unsigned char>(letter));
  return name;
}

std::string quantised_dtype(const Json& settings, const std::string& plain,
                            const std::vector<bool>& dense) {
  if (const Json* inner = find_member(settings, {"quantization"})) {
    return quantised_dtype(*inner, plain, dense);
  }
  const ExpertRules rules = expert_rules(settings, plain);
  const TypeSet others = default_types(settings, plain);
  std::map<TypeSet, int> layers_with;
  int told = 0;
  for (int layer = 0; layer < std::ssize(dense); ++layer) {
    if (const TypeSet types = rules.types_in(layer, others); !dense[layer] && !types.empty()) {
      ++layers_with[types];
      ++told;
    }
  }
  TypeSet seen;
  for (const auto& [types, layers] : layers_with) {
    if (types.size() == 1 && layers >= kLeastShare * told) return *types.begin();
    seen.insert(types.begin(), types.end());
  }
  if (seen.empty()) refuse("the quantisation's settings do not tell it");
  refuse("the quantisation mixes ", fmt::to_string(fmt::join(seen, " and ")));
}

}  // namespace tempod::inline formats
