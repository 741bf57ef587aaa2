// Gives each source node its own shares, so that tokens stay on their node where they can, while
// every slot expects the same tokens as before.
//
// For one expert this is a transportation problem in which all remote pairs cost the same, so it
// has a direct solution: each node fills its own replicas, and the remaining tokens share the
// remaining capacity. But a slot fed by one node varies with that node's traffic. Where the history
// shows enough variance to slow a rank, the node's shares are blended back towards the group's.
// O(nodes × slots).
#pragma once

#include <vector>

#include "daemon/model/history.h"
#include "daemon/model/table.h"

namespace tempod::inline solver {

// [nodes], or empty if no node would differ from `shares`. `in_force` is an earlier answer for the
// same shares, or null; it is returned again while it is still safe and nearly as local.
std::vector<Shares> split_by_node(const Placement& placement, const Cluster& cluster,
                                  const History& history, const Shares& shares,
                                  const std::vector<Shares>* in_force = nullptr);

}  // namespace tempod::inline solver
