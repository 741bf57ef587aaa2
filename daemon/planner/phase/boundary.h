// The batch size at which a rank stops being memory-bound, from the cost model's formula alone.
//
// With B tokens on each of R ranks, an expert of chance p is active with probability 1 - (1 - p)^(R
// B). Let each active expert run whole, and each rank hold equally many of them. That is the best
// dispatch for as long as binding_resource, which also labels the diagram's cells, finds the rank
// memory-bound.
#pragma once

#include <optional>

#include "daemon/planner/replay/scenario.h"

namespace tempod::inline planner {

// In tokens a rank. Empty if it is not from 1 to kMaxTokensPerRank.
struct Boundary {
  double skew = 0;
  std::optional<double> hottest_rank = {};  // the rank with the hottest expert turns token-bound
  std::optional<double> mean_rank = {};     // a rank with the mean tokens does
};

// Uses the set-up's shape and costs, with Zipf traffic in place of its own.
Boundary boundary_at(const Setup& setup, double skew);

}  // namespace tempod::inline planner
