// Each name is from the code of transformers, SGLang or vLLM for a family that may be reordered,
// and means the same in all such families. tests/engines/models checks them.
#include "daemon/planner/checkpoints/tensor_roles.h"

#include <charconv>
#include <optional>

#include "daemon/planner/checkpoints/name_pattern.h"
#include "proto/base/error.h"

namespace tempod::inline planner {
namespace {

using enum TensorRole::Kind;

constexpr const char* kLanguageModels =
    "?(model.|backbone.|language_model.|language_model.model.|model.language_model.)";
// These have routers of their own, if any.
constexpr const char* kOtherModels = "?(model.|language_model.)@(mtp|visual|vision|audio)*";
constexpr const char* kBlocks = "@(mlp|block_sparse_moe|feed_forward|ffn|mixer|moe)";
constexpr const char* kShared = "@(shared_expert?(s|_gate)|share_expert|shared_mlp).*";

struct NameRule {
  std::string pattern;  // within the MoE block
  TensorRole role;
};

const std::vector<NameRule>& name_rules() {
  static const std::vector<NameRule> rules = [] {
    const std::string router = "@(gate|gate.wg|router|router.@(layer|gate|classifier|proj))";
    const std::string fused = "experts.@(gate_up|up|down)_proj";
    const std::string stacked = "@(" + fused + "|@(input|output)_linear|@(gate|up|down)_proj)";
    return std::vector<NameRule>{
        {kShared, {}},
        // What all experts share: latent projections, and Gemma's scale of the router's input.
        {"@(fc[12]_latent_proj.*|routed_expert_@(down_proj|up_proj|norm).*|router.scale)", {}},

        {router + ".weight", {.kind = kRouter, .min_axes = 2, .max_axes = 2, .is_weight = true}},
        {router + ".bias", {.kind = kRouter, .min_axes = 1, .max_axes = 1}},
        {router + ".weight_scale",
         {.kind = kRouter, .min_axes = 1, .max_axes = 2, .may_be_scalar = true}},
        {router + ".@(input_scale|weight_scale_2)", {.kind = kRouter, .may_be_scalar = true}},
        {"@(?(gate.|router.|experts.)e_score_correction_bias|?(gate.)expert_bias|router_bias|"
         "gate.bias_vl|router.per_expert_scale)",
         {.kind = kRouter, .min_axes = 1, .max_axes = 1}},
        {"?(gate.)moe_statics.e_score_correction_bias",
         {.kind = kRouter, .min_axes = 1, .max_axes = 1, .may_be_row = true}},
        {"gate.tid2eid", {.kind = kExpertIds}},

        {"@(" + fused + "?(_blocks)|" + stacked + ".weight)",
         {.kind = kStacked, .min_axes = 3, .max_axes = 4, .is_weight = true}},
        {fused + "[._]bias", {.kind = kStacked, .min_axes = 2, .max_axes = 2}},
        // With fewer axes, the first might be the channels.
        {stacked + "@(_scales|_scale_inv|[._]weight_scale|.weight_scale_inv)",
         {.kind = kStacked, .min_axes = 3, .max_axes = 3, .may_be_scalar = true}},
        {stacked + "[._]@(input_scale|activation_scale|weight_scale_2)",
         {.kind = kStacked, .min_axes = 1, .max_axes = 2, .may_be_scalar = true}},
    };
  }();
  return rules;
}

struct Numbered {
  int number = 0;
  std::string rest;
};

// Reads "12.rest".
std::optional<Numbered> split_number(const std::string& text) {
  int number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string head = std::to_string(number) + ".";
  if (number < 0 || !text.starts_with(head)) return std::nullopt;
  return Numbered{number, text.substr(head.size())};
}

// The layer of the language model, and the name within it.
std::optional<Numbered> split_layer(const std::string& name) {
  constexpr std::string_view kLayers = "layers.";
  const std::size_t at = name.find(kLayers);
  if (at == name.npos || !fits_pattern(name.substr(0, at), kLanguageModels)) return std::nullopt;
  return split_number(name.substr(at + kLayers.size()));
}

std::optional<std::string> within_block(const std::string& name, MoeTensors where) {
  const std::string module = name.substr(0, name.find('.'));
  if (where == MoeTensors::kInLayer) {
    if (module == "router" || module == "experts") return name;
    if (module != "moe") return std::nullopt;
  }
  if (module == name || !fits_pattern(module, kBlocks)) return std::nullopt;
  return name.substr(module.size() + 1);
}

bool hints_at_routing(const std::string& name) {
  return fits_pattern(name, "*@(expert|router|moe|e_score|mlp.gate.|ffn.gate.)*");
}

[[noreturn]] void refuse_unknown() {
  refuse("no rule says how it follows the order of the experts, so the model might change");
}

TensorRole role_in_block(const std::string& name, const std::string& inner, int experts) {
  constexpr std::string_view kExperts = "experts.";
  if (const auto one = inner.starts_with(kExperts) ? split_number(inner.substr(kExperts.size()))
                                                   : std::nullopt) {
    if (one->number >= experts) refuse("config.json has only ", experts, " experts");
    return {.kind = kOneExpert,
            .is_weight = true,
            .expert = one->number,
            .part = name.substr(0, name.size() - inner.size()) + "experts.*." + one->rest};
  }
  for (const NameRule& rule : name_rules()) {
    if (fits_pattern(inner, rule.pattern.c_str())) return rule.role;
  }
  refuse_unknown();
}

}  // namespace

TensorRole role_of_tensor(const std::string& name, const ModelConfig& model) {
  const std::optional<Numbered> layer = split_layer(name);
  if (!layer) {
    if (hints_at_routing(name) && !fits_pattern(name, kOtherModels)) refuse_unknown();
    return {};
  }
  if (layer->number >= std::ssize(model.dense)) return {};  // a draft layer
  const std::optional<std::string> inner = within_block(layer->rest, model.family.moe_tensors);
  if (model.dense[layer->number]) {
    // transformers saves some dense MLPs under the name of the family's MoE block.
    if (hints_at_routing(inner ? "mlp." + *inner : layer->rest)) {
      refuse("by config.json, this layer has no experts");
    }
    return {};
  }
  if (!inner) {
    if (hints_at_routing(layer->rest) && !fits_pattern(layer->rest, kShared)) refuse_unknown();
    return {};
  }
  TensorRole role = role_in_block(name, *inner, model.experts);
  role.layer = layer->number;
  return role;
}

}  // namespace tempod::inline planner
