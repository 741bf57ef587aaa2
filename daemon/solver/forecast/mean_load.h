// Each rank's time for a batch of mean size, in closed form. It is a scale for tolerances, and is
// below the expected makespan, which Sampler gives.
#pragma once

#include <span>
#include <vector>

#include "daemon/model/cluster.h"
#include "daemon/solver/forecast/window.h"
#include "proto/common/baseline.h"

namespace tempod {

// [experts]
std::vector<float> mean_counts(const Window& window);

// [ranks], in microseconds.
std::vector<double> mean_rank_times(const Placement& placement, const Cluster& cluster,
                                    std::span<const float> means, const Shares& shares);

// The most that one more token costs a busy slot, on average over its tiles.
inline double token_us(const Cost& cost) {
  return std::max({cost.beta, cost.gamma, cost.b2 / cost.tile});
}

}  // namespace tempod
