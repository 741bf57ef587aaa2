// Says where a fit is not to be trusted, and which timings would mend it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/planner/fit/fit.h"

namespace tempod::inline planner {

// `rival_tiles` fit about as well as the one chosen.
std::vector<std::string> doubts_of_experts(const Fit& fit, std::span<const Timing> timings,
                                           std::span<const int> rival_tiles);
std::vector<std::string> doubts_of_traffic(const Fit& fit, std::span<const Timing> timings);

}  // namespace tempod::inline planner
