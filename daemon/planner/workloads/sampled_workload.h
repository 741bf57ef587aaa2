// Workloads known only by their totals. Every token is drawn afresh and by itself, so batches vary
// by chance alone and never drift.
#pragma once

#include <string>
#include <vector>

#include "daemon/planner/workloads/routing.h"

namespace tempod::inline planner {

// `totals` is [layers][experts]. `origin` opens the workloads' description.
Routing sampled_routing(std::vector<std::vector<double>> totals, int top_k,
                        const std::string& origin);

// Seeded totals, as uneven as DeepSeek-V3's.
std::vector<std::vector<double>> synthetic_totals(int layers, int experts);

}  // namespace tempod::inline planner
