// What placement_file.cc shares with the JSON and YAML halves of it.
#pragma once

#include "daemon/formats/placement_file.h"

namespace tempod::inline formats {

// Refuses a row of another length than the others, and a file past the limits.
void add_row(PlacementFile& file, int layer_id, std::vector<std::int32_t> row);

std::string sglang_text(const PlacementFile& file);
std::string ascend_text(const PlacementFile& file);
std::string trtllm_text(const PlacementFile& file);

}  // namespace tempod::inline formats
