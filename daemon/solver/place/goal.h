// The cluster and the batch sizes that a placement is optimised for.
#pragma once

#include <vector>

#include "daemon/model/cost.h"
#include "proto/rules/limits.h"

namespace tempod::inline solver {

inline constexpr int kMaxBatchSizes = 16;

struct BatchSize {
  int tokens_per_rank = 0;  // where ranks hold the same tokens, the batch's
  Cost cost = kDefaultCost;
};

struct PlaceGoal {
  int ranks = 0;
  int slots = 0;
  int top_k = 0;
  std::vector<BatchSize> sizes = {};  // a percent saved counts the same at each
  // With more than one group, each group of consecutive experts stays within one node.
  int groups = 1;
  int ranks_per_node = kMaxRanks;
  double effort = 1;  // scales the work; at 1, a layer takes about 0.15 s
  bool same_tokens = false;

  void validate(int experts) const;
  // For an order, whose groups stay whole whatever the nodes are.
  void validate_without_zones(int experts) const;

  // How many zones there are: nodes if expert groups must stay within one, else 1. See zones.h.
  int zones() const { return groups > 1 && ranks > ranks_per_node ? ranks / ranks_per_node : 1; }
  // Of a whole batch.
  std::int64_t tokens(const BatchSize& size) const {
    return std::int64_t{size.tokens_per_rank} * (same_tokens ? 1 : ranks);
  }
  double picks(const BatchSize& size) const { return 1.0 * tokens(size) * top_k; }
};

}  // namespace tempod::inline solver
