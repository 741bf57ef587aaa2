// The stock engine, which has no replicas and its experts in order.
#pragma once

#include <span>

#include "daemon/model/cluster.h"

namespace tempod::inline planner {

class StockEngine {
 public:
  // If the experts do not divide among the ranks, the first ranks hold one more each.
  StockEngine(int ranks, int experts);

  // `counts` is [experts].
  double makespan_us(const Cluster& cluster, std::span<const Count> counts) const;

 private:
  Placement placement_;
};

}  // namespace tempod::inline planner
