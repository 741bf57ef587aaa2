// SGLang's physical_to_logical_map and vllm-ascend's expert map.
#include <fmt/core.h>

#include <set>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"
#include "daemon/formats/output_file.h"
#include "daemon/formats/placement_syntax.h"

namespace tempod::inline formats {
namespace {

std::vector<std::int32_t> experts_of(const Json& list, const std::string& name) {
  return whole_numbers_of<std::int32_t>(list, name, kMaxSlots, kEmptySlot, kMaxExperts - 1);
}

PlacementFile from_sglang(const Json& rows) {
  PlacementFile file;
  for (const Json& row : list_of(rows, kSglangKey, kMaxLayers)) {
    const int layer = static_cast<int>(file.rows.size());
    add_row(file, layer, experts_of(row, fmt::format("{}[{}]", kSglangKey, layer)));
  }
  return file;
}

// The engine trusts these numbers, so it would misread a list that disagrees with them.
void require_if_given(const Json& object, const char* key, std::size_t expected) {
  if (object.contains(key) && number_of(object[key], key) != expected) {
    refuse(key, " is ", object[key].dump(), " where the lists make it ", expected, "; correct it");
  }
}

std::vector<std::int32_t> ascend_row(const Json& devices) {
  std::vector<std::int32_t> row;
  for (std::size_t rank = 0; rank < devices.size(); ++rank) {
    const std::string name = fmt::format("device_list[{}]", rank);
    const auto experts =
        experts_of(required_member(devices[rank], "device_expert", name), name + ".device_expert");
    naming(name, [&] { require_if_given(devices[rank], "device_id", rank); });
    if (row.size() != rank * experts.size()) {
      refuse(name, " has ", experts.size(), " slots where those before it have ", row.size() / rank,
             "; all devices must have the same");
    }
    row.insert(row.end(), experts.begin(), experts.end());
  }
  return row;
}

PlacementFile from_ascend(const Json& map) {
  PlacementFile file{.format = PlacementFormat::kAscend};
  for (const Json& layer : list_of(map["layer_list"], "layer_list", kMaxLayers)) {
    const int position = static_cast<int>(file.rows.size());
    naming(fmt::format("layer_list[{}]", position), [&] {
      const Json& devices =
          list_of(required_member(layer, "device_list", "it"), "device_list", kMaxRanks);
      require_if_given(layer, "device_count", devices.size());
      if (position > 0 && std::ssize(devices) != file.ranks) {
        refuse("it has ", devices.size(), " devices where those before it have ", file.ranks);
      }
      file.ranks = static_cast<int>(devices.size());
      add_row(file, position, ascend_row(devices));
    });
  }
  require_if_given(map, "moe_layer_count", file.rows.size());
  return file;
}

}  // namespace

PlacementFile placement_from_json(std::string_view text) {
  const Json object = parse_json_object(text);
  if (object.contains(kSglangKey)) return from_sglang(object[kSglangKey]);
  if (object.contains("layer_list")) return from_ascend(object);
  if (object.contains("logical_count")) refuse_as_placement("counts");
  refuse("this is no placement: give JSON with \"", kSglangKey,
         R"(" or "layer_list", or TensorRT-LLM's YAML in a .yaml file)");
}

std::string sglang_text(const PlacementFile& file) { return json_text({{kSglangKey, file.rows}}); }

std::string ascend_text(const PlacementFile& file) {
  check_layer_shape(file.ranks, 1, file.slots());
  const std::ptrdiff_t width = file.slots() / file.ranks;
  auto layers = nlohmann::ordered_json::array();
  for (const auto& row : file.rows) {
    auto devices = nlohmann::ordered_json::array();
    for (int rank = 0; rank < file.ranks; ++rank) {
      const auto first = row.begin() + rank * width;
      if (std::ssize(std::set(first, first + width)) < width) {
        refuse("in layer ", layers.size(), ", rank ", rank, " holds an expert twice, which ",
               "vllm-ascend cannot map; place afresh, with no more slots a rank than experts");
      }
      devices.push_back(
          {{"device_id", rank}, {"device_expert", std::vector(first, first + width)}});
    }
    layers.push_back(
        {{"layer_id", layers.size()}, {"device_count", file.ranks}, {"device_list", devices}});
  }
  return json_text({{"moe_layer_count", file.rows.size()}, {"layer_list", layers}});
}

}  // namespace tempod::inline formats
