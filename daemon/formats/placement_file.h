// The engines' placement files. docs/placement.md lists them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/model/placement.h"

namespace tempod::inline formats {

enum class PlacementFormat {
  kSglang,  // JSON; a row for every layer, dense ones too
  kAscend,  // vllm-ascend's JSON; a row for each MoE layer, taken by position
  kTrtllm,  // TensorRT-LLM's YAML; rows are taken by the model's layer ids
};

// "sglang", "vllm-ascend" or "trtllm".
std::string_view name_of(PlacementFormat format);
PlacementFormat placement_format_named(std::string_view name);

struct PlacementFile {
  PlacementFormat format = PlacementFormat::kSglang;
  int ranks = 0;                    // only in vllm-ascend's files; 0 otherwise
  std::vector<int> layer_ids = {};  // [rows], ascending; positions, except in TensorRT-LLM's
  std::vector<std::vector<std::int32_t>> rows = {};  // [rows][slots]: phy2log

  int slots() const { return static_cast<int>(rows.front().size()); }
  bool operator==(const PlacementFile&) const = default;
};

bool is_yaml_path(const std::string& path);

// YAML if its name says so, else JSON. There is at least one row, and all are of one length.
PlacementFile read_placement_file(const std::string& path);
PlacementFile placement_from_json(std::string_view text);
PlacementFile placement_from_yaml(std::string_view text);

std::string placement_text(const PlacementFile& file);

// `dense` has an entry for each layer of some routing data, true where the layer has no experts.
// These give, for each of its other layers, the row of `file` that serves it, and that row as a
// Placement. They refuse a file that fits the layers in no way.
std::vector<int> rows_of_layers(const PlacementFile& file, const std::vector<bool>& dense);
std::vector<Placement> placements_of_layers(const PlacementFile& file,
                                            const std::vector<bool>& dense, int ranks, int experts);

// The inverse: a file of these placements, with the rows and ids that the format's engine wants.
// `old` may be null. A file in its format keeps its ids, and its rows for any other layers.
PlacementFile file_of_layers(PlacementFormat format, const std::vector<Placement>& placements,
                             const std::vector<bool>& dense, const PlacementFile* old);

// The two below take a `dense` that numbers its layers as a known model does.

// TensorRT-LLM's file may go on into the draft layers, which then pass as dense. Refuses one that
// goes further.
std::vector<bool> with_draft_layers(const PlacementFile& file, std::vector<bool> dense);

// file_of_layers, with the rows that the engine wants for this model, even if `old` has others.
// `model_dense` differs from `dense` in MoE layers that have no routing data.
PlacementFile file_for_model(PlacementFormat format, const std::vector<Placement>& placements,
                             const std::vector<bool>& dense, const PlacementFile* old,
                             const std::vector<bool>& model_dense);

}  // namespace tempod::inline formats
