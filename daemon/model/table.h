// One layer's dispatch table: how each rank splits each expert's tokens among its replicas.
#pragma once

#include <vector>

#include "daemon/model/cluster.h"
#include "proto/rules/baseline.h"

namespace tempod::inline model {

struct Table {
  Shares shares;                     // over the whole group's tokens
  std::vector<Shares> by_node = {};  // [nodes], or empty if every node uses `shares`
  bool nearest = false;              // each rank follows the nearest rule; `shares` is its effect

  // The shares for tokens that start on `rank`.
  Shares for_rank(const Placement& placement, const Cluster& cluster, int rank) const {
    if (nearest) {
      return nearest_shares(placement.replicas(), placement.slots(), placement.ranks(),
                            cluster.ranks_per_node, rank);
    }
    return by_node.empty() ? shares : by_node[cluster.node_of(rank)];
  }

  // Tables are equal if they route alike. Under `nearest`, `shares` is only an estimate that
  // follows the traffic, so it is not compared.
  bool operator==(const Table& other) const {
    return nearest == other.nearest &&
           (nearest || (shares == other.shares && by_node == other.by_node));
  }
};

}  // namespace tempod::inline model
