// Dispatches one batch whose counts are known.
#pragma once

#include <span>

#include "daemon/model/cluster.h"
#include "daemon/model/policy.h"

namespace tempod::inline solver {

struct Answer {
  Dispatch tokens;
  double makespan_us = 0;
  double lower_bound_us = 0;  // no dispatch is below it
};

// `counts` is [experts]. Refuses `nearest`, which needs to know where tokens start.
Dispatch dispatch_batch(Policy policy, const Placement& placement, const Cluster& given,
                        std::span<const Count> counts);

// The same, with its makespan and a bound. `tempo` searches for a tight one; the other policies
// give the slowest rank's time for its unreplicated experts.
Answer solve_batch(Policy policy, const Placement& placement, const Cluster& cluster,
                   std::span<const Count> counts);

}  // namespace tempod::inline solver
