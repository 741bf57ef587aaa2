// Each rank's time for the mean batch, in closed form. It is below the expected makespan, which
// MakespanSampler gives, and serves as a scale for tolerances.
#pragma once

#include <span>
#include <vector>

#include "daemon/model/cluster.h"
#include "daemon/solver/forecast/window.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

// [experts]
std::vector<float> mean_counts(const Window& window);

// [ranks], in microseconds.
std::vector<double> mean_rank_times(const Placement& placement, const Cluster& cluster,
                                    std::span<const float> means, const Shares& shares);

}  // namespace tempod::inline solver
