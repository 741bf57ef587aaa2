// Warns of terms that the timings do not determine, and says which timings to add.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/planner/fit/fit.h"

namespace tempod::inline planner {

std::vector<std::string> expert_fit_warnings(const Fit& fit, std::span<const Timing> timings);
std::vector<std::string> traffic_fit_warnings(const Fit& fit, std::span<const Timing> timings);

}  // namespace tempod::inline planner
