#include "daemon/formats/model_layers.h"

#include <algorithm>

#include "daemon/formats/input_file.h"
#include "daemon/model/name_matching.h"
#include "proto/rules/limits.h"

namespace tempod::inline formats {
namespace {

using LayerMask = std::vector<bool>;

std::string layers_hint() { return override_hint("moe_layers", "[1, 2, ...]"); }

bool names_moe(const Json& kind) {
  return kind.is_string() && kind.get_ref<const std::string&>().find("moe") != std::string::npos;
}

bool is_dense_mlp(const Json& kind) {
  if (kind != "dense" && kind != "sparse" && !names_moe(kind)) {
    refuse("mlp_layer_types has the unknown kind ", excerpt(text_of(kind, "a layer's kind")),
           ", so the list of MoE layers is needed; ", layers_hint());
  }
  return kind == "dense";
}

// From a setting with an entry for each layer; empty if there is none.
LayerMask dense_by_kind(const ModelKeys& keys) {
  LayerMask dense;
  const auto add = [&](const auto& entries, auto is_dense) {
    for (const auto& entry : entries) dense.push_back(is_dense(entry));
    return dense;
  };
  if (const Json* kinds = keys.find({"mlp_layer_types"})) {
    return add(list_of(*kinds, "mlp_layer_types", kMaxLayers), is_dense_mlp);
  }
  if (const Json* pattern = keys.find({"hybrid_override_pattern"})) {
    return add(text_of(*pattern, "hybrid_override_pattern"), [](char kind) { return kind != 'E'; });
  }
  for (const char* key : {"layers_block_type", "layer_types"}) {
    // In most families these tell only of attention.
    if (const Json* kinds = keys.find({key}); kinds && std::ranges::any_of(*kinds, names_moe)) {
      return add(list_of(*kinds, key, kMaxLayers), std::not_fn(names_moe));
    }
  }
  if (const Json* flags = keys.find({"moe_layer_freq"}); flags != nullptr && flags->is_array()) {
    add(whole_numbers_of(*flags, "moe_layer_freq", kMaxLayers, 0, 1), std::logical_not());
  }
  return dense;
}

// `ids` is a list of the MoE layers, or a text such as "3,4,5". It may name draft layers too.
LayerMask dense_by_ids(const Json& ids, int layers) {
  const Json list =
      ids.is_string() ? Json::parse("[" + ids.get<std::string>() + "]", nullptr, false) : ids;
  LayerMask dense(layers, true);
  if (list.is_discarded()) refuse("the text that lists the MoE layers is not as in \"3,4,5\"");
  for (const int id : whole_numbers_of(list, "moe_layers", kMaxLayers, 0, kMaxLayers)) {
    if (id < layers) dense[id] = false;
  }
  return dense;
}

constexpr KeyNames kFirstKeys{"first_k_dense_replace", "num_dense_layers",
                              "num_dense_blocks",      "dense_mlp_idx",
                              "moe_layer_start_index", "moe_layer_num_skipped"};
constexpr KeyNames kLastKeys{"moe_layer_end_index"};
// A period starts on an MoE layer, as DeepSeek's does, and a step ends on one, as Qwen's does.
constexpr KeyNames kPeriodKeys{"moe_layer_freq", "expert_layer_period"};
constexpr KeyNames kOffsetKeys{"expert_layer_offset"};
constexpr KeyNames kStepKeys{"decoder_sparse_step", "interleave_moe_layer_step",
                             "moe_layer_interval"};

LayerMask dense_by_rule(const ModelKeys& keys, int layers) {
  const Json* listed = keys.find({"mlp_only_layers"});
  const int first = keys.whole(kFirstKeys, 0, kMaxLayers)
                        .value_or(listed != nullptr ? 0 : keys.traits().dense_layers);
  const int last = keys.whole(kLastKeys, -1, kMaxLayers).value_or(-1);
  const int period = keys.whole(kPeriodKeys, 1, kMaxLayers).value_or(1);
  const int offset = keys.whole(kOffsetKeys, 0, period - 1).value_or(0);
  const int step = keys.whole(kStepKeys, 1, kMaxLayers).value_or(1);
  LayerMask dense;
  for (int layer = 0; layer < layers; ++layer) {
    dense.push_back(layer < first || (last >= 0 && layer > last) || layer % period != offset ||
                    (layer + 1) % step != 0 ||
                    (listed != nullptr && std::ranges::count(*listed, Json(layer)) > 0));
  }
  return dense;
}

// A family that is not in the table may have a rule of its own, which must not be passed over.
void refuse_unknown_rules(const ModelKeys& keys) {
  for (const auto& [key, value] : keys.own().items()) {
    const std::vector<std::string> words = words_of(key);
    const auto among = [&name = key](KeyNames names) {
      return std::ranges::find(names, name) != names.end();
    };
    if (value.is_null() || value.is_boolean() || !has_any(words, {"moe", "dense", "expert"}) ||
        !has_any(words, {"layer", "layers", "blocks", "every", "interval", "freq", "frequency",
                         "period"}) ||
        has_any(words, {"mtp", "nextn", "attention", "attn"}) ||
        std::ranges::any_of(std::array{kFirstKeys, kLastKeys, kPeriodKeys, kOffsetKeys, kStepKeys},
                            among)) {
      continue;
    }
    refuse("the family is unknown, and its key ", excerpt(key),
           " may say which layers have experts, so their list is needed; ", layers_hint());
  }
}

}  // namespace

std::vector<bool> dense_layers_of(const ModelKeys& keys) {
  const KeyNames count_keys{keys.traits().layers_key, "num_hidden_layers", "num_layers",
                            "n_layers"};
  if (const Json* ids = keys.find({"moe_layers", "moe_layers_enum"})) {
    return dense_by_ids(*ids, keys.required_whole(count_keys, kMaxLayers));
  }
  if (LayerMask dense = dense_by_kind(keys); !dense.empty()) {
    require_range("the number of layers", std::ssize(dense), 1, kMaxLayers);
    const std::size_t layers = keys.whole(count_keys, 1, kMaxLayers).value_or(dense.size());
    if (layers > dense.size()) {
      refuse("it has ", layers, " layers and the kinds of only ", dense.size(),
             ", so the list of MoE layers is needed; ", layers_hint());
    }
    dense.resize(layers);  // the rest are draft layers
    return dense;
  }
  if (keys.family() == nullptr) refuse_unknown_rules(keys);
  return dense_by_rule(keys, keys.required_whole(count_keys, kMaxLayers));
}

}  // namespace tempod::inline formats
