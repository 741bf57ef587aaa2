// Measured times of the experts and of the all-to-all.
#pragma once

#include <string>
#include <vector>

#include "daemon/model/timing.h"

namespace tempod::inline formats {

struct LayoutTimings {
  std::string layout;  // "masked" or "contiguous"; empty if the file has no such column
  std::vector<Timing> timings;

  bool operator==(const LayoutTimings&) const = default;
};

// Columns: active_experts, tokens, time_us, and perhaps layout. Masked comes before contiguous.
std::vector<LayoutTimings> read_expert_timings(const std::string& path);

// Columns: tokens, time_us.
std::vector<Timing> read_traffic_timings(const std::string& path);

}  // namespace tempod::inline formats
