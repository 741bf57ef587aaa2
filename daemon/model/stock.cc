#include "daemon/model/stock.h"

#include <algorithm>

namespace tempod::inline model {

double StockEngine::makespan_us(const Cluster& cluster, std::span<const Count> counts) const {
  const Cluster own = cluster.for_slots(ranks_, experts_, experts_).for_batch(counts);
  double slowest = 0;
  for (int rank = 0, first = 0; rank < ranks_; ++rank) {
    const int held = experts_ / ranks_ + (rank < experts_ % ranks_ ? 1 : 0);
    slowest = std::max(slowest, own.time(rank, load_of(own.cost, counts.subspan(first, held))));
    first += held;
  }
  return slowest;
}

}  // namespace tempod::inline model
