// Which nodes each expert's tokens come from, and the shares that the `nearest` rule then gives.
#pragma once

#include <vector>

#include "daemon/model/cluster.h"
#include "daemon/model/history.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

class NodeMix {
 public:
  // If the history has no counts by node, all ranks are taken to send the same mix.
  NodeMix(const Placement& placement, const Cluster& cluster, const History& history);

  int nodes() const { return static_cast<int>(overall_.size()); }
  // [nodes]: the part of an expert's tokens that starts on each. Valid until the next call.
  std::span<const double> of(int expert);

 private:
  const History& history_;
  std::vector<double> overall_;  // [nodes], over all experts
  std::vector<double> parts_;    // [nodes]
};

// Each slot's share when every rank follows the nearest rule. O(slots + replicated × nodes).
Shares nearest_effect(const Placement& placement, const Cluster& cluster, const History& history);

}  // namespace tempod::inline solver
