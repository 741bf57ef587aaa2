// Fits the cost model to timings: constants of 0 or more, for the least mean relative error.
// docs/profiles.md describes the method and the warnings.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/model/timing.h"

namespace tempod::inline planner {

struct Fit {
  Cost cost;
  double error_mean = 0;  // relative to the measured time
  double error_max = 0;
  std::vector<std::string> warnings = {};  // a poor fit, or constants that the timings leave loose
  std::vector<int> rival_tiles = {};       // that fit about as well as the one chosen
};

// All but c2 and gamma, which stay 0; delta only if the timings have batch_picks.
// Both need at least one timing, and times above 0.
Fit fit_experts(std::span<const Timing> timings);
// c2 and gamma alone.
Fit fit_traffic(std::span<const Timing> timings);

}  // namespace tempod::inline planner
