// Turns a policy for one batch into a table: it dispatches the mean batch, and each slot's part of
// that dispatch is its share. The mean is scaled up for token-lp and rounded for the others, where
// an expert that rounds to nothing goes whole to the rank with the fewest active slots.
#pragma once

#include "daemon/model/cluster.h"
#include "daemon/model/policy.h"
#include "daemon/solver/forecast/window.h"

namespace tempod::inline solver {

// `policy` is one that dispatch_batch takes.
Shares mean_batch_shares(Policy policy, const Placement& placement, const Cluster& cluster,
                         const Window& window);

}  // namespace tempod::inline solver
