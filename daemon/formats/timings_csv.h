// Measured times of the experts and of the all-to-all.
#pragma once

#include <string>
#include <vector>

#include "daemon/model/timing.h"
#include "proto/rules/hardware.h"

namespace tempod::inline formats {

struct LayoutTimings {
  std::string layout;  // "masked", "contiguous" or "whole-layer"; empty if the file names none
  std::vector<Timing> timings;

  bool operator==(const LayoutTimings&) const = default;
};

struct ExpertTimings {
  Hardware hardware;                   // what was wanted, and what else the rows name
  std::vector<LayoutTimings> layouts;  // masked comes before contiguous; whole-layer is alone
};

// Columns: active_experts, tokens, time_us, and perhaps layout. Whole-layer rows need group_tokens
// and top_k. Rows whose gpu, kernel, dtype, hidden or ffn is not the wanted one are left out, and
// the rest must agree in them.
ExpertTimings read_expert_timings(const std::string& path, const Hardware& wanted = {});

// Columns: tokens, time_us.
std::vector<Timing> read_traffic_timings(const std::string& path);

}  // namespace tempod::inline formats
