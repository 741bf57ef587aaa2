// What placement_file.cc shares with its parts for JSON, YAML and .pt.
#pragma once

#include "daemon/formats/placement_file.h"

namespace tempod::inline formats {

// Refuses a row of another length than the others, and a file past the limits.
void add_row(PlacementFile& file, int layer_id, std::vector<std::int32_t> row);

// For routing data that was given in place of a placement. `what` is as in "counts".
[[noreturn]] void refuse_as_placement(std::string_view what);

inline constexpr const char* kSglangKey = "physical_to_logical_map";

PlacementFile placement_from_pt(const std::string& path);

std::string sglang_text(const PlacementFile& file);
std::string ascend_text(const PlacementFile& file);
std::string trtllm_text(const PlacementFile& file);

}  // namespace tempod::inline formats
