// Turns a policy for one batch into a table: it dispatches the mean batch, and each slot's part of
// that dispatch is its share.
#pragma once

#include "daemon/model/cluster.h"
#include "daemon/model/policy.h"
#include "daemon/solver/forecast/window.h"

namespace tempod::inline solver {

// `policy` is one that dispatch_batch takes.
Shares mean_batch_shares(Policy policy, const Placement& placement, const Cluster& cluster,
                         const Window& window);

}  // namespace tempod::inline solver
