#include "daemon/formats/placement_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <numeric>

#include "daemon/formats/input_file.h"
#include "daemon/formats/npy_header.h"
#include "daemon/formats/placement_syntax.h"
#include "daemon/formats/torch_file.h"

namespace tempod::inline formats {
namespace {

// Several times what kMaxLayerSlots entries take as the engines' own tools write them.
constexpr std::size_t kMaxJsonBytes = 64 << 20;
constexpr std::size_t kMaxYamlBytes = 8 << 20;

std::vector<int> routed_layers(const std::vector<bool>& dense) {
  std::vector<int> layers;
  for (int layer = 0; layer < std::ssize(dense); ++layer) {
    if (!dense[layer]) layers.push_back(layer);
  }
  return layers;
}

}  // namespace

std::string_view name_of(PlacementFormat format) {
  if (format == PlacementFormat::kSglang) return "sglang";
  return format == PlacementFormat::kAscend ? "vllm-ascend" : "trtllm";
}

PlacementFormat placement_format_named(std::string_view name) {
  using enum PlacementFormat;
  for (const PlacementFormat format : {kSglang, kAscend, kTrtllm}) {
    if (name == name_of(format)) return format;
  }
  refuse("the format is ", excerpt(name), "; it must be sglang, vllm-ascend or trtllm");
}

void add_row(PlacementFile& file, int layer_id, std::vector<std::int32_t> row) {
  require_range("the number of slots", std::ssize(row), 1, kMaxSlots);
  if (!file.rows.empty() && std::ssize(row) != file.slots()) {
    refuse("layer ", layer_id, " has ", row.size(), " slots where those before it have ",
           file.slots(), "; all layers must have the same");
  }
  require_range("layers times slots", (std::ssize(file.rows) + 1) * std::ssize(row), 1,
                kMaxLayerSlots);
  file.layer_ids.push_back(layer_id);
  file.rows.push_back(std::move(row));
}

void refuse_as_placement(std::string_view what) {
  refuse("this is no placement: it holds ", what, "; give a file with \"", kSglangKey,
         "\", as `tempoctl place` writes, or none to start from EPLB's placement");
}

bool is_yaml_path(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension) letter = std::tolower(static_cast<unsigned char>(letter));
  return extension == ".yaml" || extension == ".yml";
}

PlacementFile read_placement_file(const std::string& path) {
  std::ifstream input = open_input(path);
  return naming(path, [&] {
    if (input.peek() == kNpyFirstByte) refuse_as_placement("routed experts");
    if (input.peek() == kZipFirstByte && !is_yaml_path(path)) return placement_from_pt(path);
    return is_yaml_path(path) ? placement_from_yaml(read_until(input, EOF, kMaxYamlBytes))
                              : placement_from_json(read_until(input, EOF, kMaxJsonBytes));
  });
}

std::string placement_text(const PlacementFile& file) {
  if (file.format == PlacementFormat::kSglang) return sglang_text(file);
  return file.format == PlacementFormat::kAscend ? ascend_text(file) : trtllm_text(file);
}

std::vector<int> rows_of_layers(const PlacementFile& file, const std::vector<bool>& dense) {
  std::vector<int> rows = routed_layers(dense);
  // Routing data that keeps its dense layers numbers them as the model does.
  const bool by_id = file.format == PlacementFormat::kTrtllm && rows.size() < dense.size();
  if (by_id && std::ranges::includes(file.layer_ids, rows)) {
    for (int& row : rows) row = std::ranges::find(file.layer_ids, row) - file.layer_ids.begin();
    return rows;
  }
  if (!by_id && file.rows.size() == dense.size()) return rows;
  if (file.rows.size() != rows.size()) {
    refuse("the placement has ", file.rows.size(), " layers, numbered ", file.layer_ids.front(),
           " to ", file.layer_ids.back(), ", and the routing data ", rows.size(),
           " MoE layers and ", dense.size() - rows.size(),
           " dense ones; give both for one model, and --dense-layers if the data leaves those out");
  }
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<Placement> placements_of_layers(const PlacementFile& file,
                                            const std::vector<bool>& dense, int ranks,
                                            int experts) {
  if (file.ranks != 0 && file.ranks != ranks) {
    refuse("the placement is for ", file.ranks, " ranks, not ", ranks, "; pass --ranks ",
           file.ranks);
  }
  check_layer_shape(ranks, experts, file.slots());
  std::vector<Placement> placements;
  for (const int row : rows_of_layers(file, dense)) {
    placements.push_back(naming(fmt::format("layer {}", file.layer_ids[row]),
                                [&] { return Placement(ranks, experts, file.rows[row]); }));
  }
  return placements;
}

PlacementFile file_of_layers(PlacementFormat format, const std::vector<Placement>& placements,
                             const std::vector<bool>& dense, const PlacementFile* old) {
  const Placement& shape = placements.front();
  const bool is_ascend = format == PlacementFormat::kAscend;
  PlacementFile file{.format = format, .ranks = is_ascend ? shape.ranks() : 0};
  if (old != nullptr && old->format == format) {
    file = *old;
  } else {
    file.layer_ids.resize(is_ascend ? placements.size() : dense.size());
    std::iota(file.layer_ids.begin(), file.layer_ids.end(), 0);
    file.rows.assign(file.layer_ids.size(), std::vector(shape.slots(), kEmptySlot));
  }
  // SGLang checks the rows of dense layers too.
  for (auto& row : file.rows) {
    if (std::ranges::count(row, kEmptySlot) == 0) continue;
    for (int slot = 0; slot < shape.slots(); ++slot) row[slot] = slot % shape.experts();
  }
  auto placement = placements.begin();
  for (const int row : rows_of_layers(file, dense)) {
    std::ranges::copy((placement++)->phy2log(), file.rows[row].begin());
  }
  return file;
}

std::vector<bool> with_draft_layers(const PlacementFile& file, std::vector<bool> dense) {
  constexpr int kMostDraftLayers = 3;
  const int layers = file.layer_ids.back() + 1;
  if (file.format != PlacementFormat::kTrtllm || layers <= std::ssize(dense)) return dense;
  if (layers > std::ssize(dense) + kMostDraftLayers) {
    refuse("the placement is of another model: it has a layer ", layers - 1,
           ", and the model only ", dense.size(), " layers; give both for one model");
  }
  dense.resize(layers, true);
  return dense;
}

PlacementFile file_for_model(PlacementFormat format, const std::vector<Placement>& placements,
                             const std::vector<bool>& dense, const PlacementFile* old,
                             const std::vector<bool>& model_dense) {
  const std::vector<int> moe_layers = routed_layers(model_dense);
  if (format == PlacementFormat::kAscend && placements.size() != moe_layers.size()) {
    refuse("vllm-ascend needs a row for each of ", moe_layers.size(), " MoE layers, and only ",
           placements.size(), " have routing data; record all of them");
  }
  const bool by_id = format == PlacementFormat::kTrtllm;
  const std::size_t rows = format == PlacementFormat::kAscend ? moe_layers.size() : dense.size();
  if (old != nullptr && old->format == format &&
      (by_id ? std::ranges::includes(old->layer_ids, moe_layers) : old->rows.size() == rows)) {
    return file_of_layers(format, placements, with_draft_layers(*old, dense), old);
  }
  PlacementFile every = file_of_layers(format, placements, dense, nullptr);
  if (!by_id) return every;
  PlacementFile file{.format = format};
  for (const int layer : moe_layers) add_row(file, layer, every.rows[layer]);
  return file;
}

}  // namespace tempod::inline formats
