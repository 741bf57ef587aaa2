// TensorRT-LLM's load balancer configuration.
#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <map>

#include "daemon/formats/input_file.h"
#include "daemon/formats/placement_syntax.h"

namespace tempod::inline formats {
namespace {

constexpr const char* kRowsKey = "initial_global_assignments";
constexpr const char* kSlotsKey = "num_slots";

int whole_number_of(const YAML::Node& node, std::string_view name, int low, int high) {
  int number = 0;
  if (!YAML::convert<int>::decode(node, number) || number < low || number > high) {
    refuse("line ", node.Mark().line + 1, ": ", name, " is ",
           node.IsScalar() ? excerpt(node.Scalar()) : "not a number",
           "; it must be a whole number from ", low, " to ", high);
  }
  return number;
}

std::vector<std::int32_t> experts_of(const YAML::Node& list, int layer) {
  if (!list.IsSequence()) refuse("layer ", layer, " has no list of experts; write [0, 1, ...]");
  std::vector<std::int32_t> row;
  for (const YAML::Node& entry : list) {
    row.push_back(whole_number_of(entry, "an expert", kEmptySlot, kMaxExperts - 1));
  }
  return row;
}

PlacementFile from_root(const YAML::Node& root) {
  if (!root.IsMap() || !root[kRowsKey] || !root[kRowsKey].IsMap() || root[kRowsKey].size() == 0) {
    refuse("it has no ", kRowsKey, " at its top level; give one, with a list for each layer id");
  }
  std::map<int, YAML::Node> lists;
  for (const auto& entry : root[kRowsKey]) {
    const int layer = whole_number_of(entry.first, "a layer id", 0, kMaxLayers - 1);
    if (!lists.emplace(layer, entry.second).second) {
      refuse("layer ", layer, " is given twice; keep one");
    }
  }
  PlacementFile file{.format = PlacementFormat::kTrtllm};
  for (const auto& [layer, list] : lists) add_row(file, layer, experts_of(list, layer));
  const YAML::Node slots = root[kSlotsKey];
  const int stated = slots ? whole_number_of(slots, kSlotsKey, 1, kMaxSlots) : file.slots();
  if (stated != file.slots()) {
    refuse(kSlotsKey, " is ", stated, ", but the lists have ", file.slots(),
           " entries; correct it");
  }
  return file;
}

}  // namespace

PlacementFile placement_from_yaml(std::string_view text) {
  try {
    return from_root(YAML::Load(std::string(text)));
  } catch (const YAML::Exception& error) {
    refuse("not valid YAML: line ", error.mark.line + 1, ": ", excerpt(error.msg));
  }
}

std::string trtllm_text(const PlacementFile& file) {
  YAML::Emitter out;
  out << YAML::BeginMap << YAML::Key << kRowsKey << YAML::Value << YAML::BeginMap;
  for (std::size_t row = 0; row < file.rows.size(); ++row) {
    out << YAML::Key << file.layer_ids[row] << YAML::Value << YAML::Flow << file.rows[row];
  }
  out << YAML::EndMap;
  // With any other value the engine's own balancer would replace the placement.
  out << YAML::Key << "layer_updates_per_iter" << YAML::Value << 0;
  out << YAML::Key << kSlotsKey << YAML::Value << file.slots() << YAML::EndMap;
  return fmt::format("{}\n", out.c_str());
}

}  // namespace tempod::inline formats
