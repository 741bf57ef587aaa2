// The stock engine, which has no replicas and its experts in order.
#pragma once

#include <span>

#include "daemon/model/cluster.h"

namespace tempod::inline model {

class StockEngine {
 public:
  // If the experts do not divide among the ranks, the first ranks hold one more each.
  StockEngine(int ranks, int experts) : ranks_(ranks), experts_(experts) {}

  // `counts` is [experts]. It pays nothing for replicas, whatever slots `cluster` is for.
  double makespan_us(const Cluster& cluster, std::span<const Count> counts) const;

 private:
  int ranks_;
  int experts_;
};

}  // namespace tempod::inline model
