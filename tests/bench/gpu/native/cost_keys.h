#pragma once

#include "daemon/model/cluster.h"

namespace tempod {

// The keys of a cost file, so that Python need not mirror the layout of Cost.
struct CostKeys {
  double a, b, b2, tile, c, beta, c2, gamma;
};

inline Cluster cluster_of(const CostKeys& keys) {
  const Cost cost{.a = keys.a,
                  .b = keys.b,
                  .b2 = keys.b2,
                  .tile = static_cast<std::int64_t>(keys.tile),
                  .c = keys.c,
                  .beta = keys.beta,
                  .c2 = keys.c2,
                  .gamma = keys.gamma};
  cost.validate();
  return {.cost = cost};
}

}  // namespace tempod
