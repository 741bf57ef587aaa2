// A cost as it passes to and from Python: one double for each of kCostTerms, in their order.
#pragma once

#include "daemon/model/cluster.h"

namespace tempod {

inline void pack_cost(const Cost& cost, double* packed) {
  for (const CostTerm& term : kCostTerms) *packed++ = term.value_in(cost);
}

inline Cluster cluster_of(const double* packed) {
  Cost cost;
  for (const CostTerm& term : kCostTerms) {
    const double value = *packed++;
    if (term.is_time()) {
      cost.*term.time_us = value;
    } else {
      cost.tile = static_cast<std::int64_t>(value);
    }
  }
  cost.validate();
  return {.cost = cost};
}

}  // namespace tempod
