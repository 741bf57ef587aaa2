#include "daemon/model/cluster.h"

#include <algorithm>
#include <numeric>

namespace tempod::inline model {

void Cluster::validate(int ranks) const {
  cost.validate();
  require_cost_error(cost_error);
  require_range("ranks_per_node", ranks_per_node, 1, kMaxRanks);
  if (!speeds.empty() && std::ssize(speeds) != ranks) {
    refuse("speeds has ", speeds.size(), " entries for ", ranks, " ranks; give one for each rank");
  }
  for (std::size_t rank = 0; rank < speeds.size(); ++rank) {
    if (!(speeds[rank] >= 0.01 && speeds[rank] <= 100)) {
      refuse("speeds[", rank, "] is ", speeds[rank], "; it must be a factor from 0.01 to 100");
    }
  }
}

Cluster Cluster::for_slots(int ranks, int experts, int slots) const {
  Cluster sized = *this;
  sized.has_spare_slots = slots - ranks >= experts;
  if (sized.has_spare_slots == has_spare_slots) return sized;
  const double change_us = has_spare_slots ? -replicas_us : replicas_us;
  sized.cost.a += change_us;
  sized.cost.c += change_us;
  return sized;
}

Cluster Cluster::for_batch(double picks) const {
  Cluster loaded = *this;
  for (double* fixed_us : {&loaded.cost.a, &loaded.cost.c, &loaded.cost.c2}) {
    *fixed_us += cost.delta * picks;
  }
  loaded.cost.delta = 0;
  return loaded;
}

Cluster Cluster::for_batch(std::span<const Count> counts) const {
  return cost.delta > 0 ? for_batch(std::accumulate(counts.begin(), counts.end(), 0.0)) : *this;
}

double makespan(const Placement& placement, const Cluster& cluster,
                std::span<const Count> dispatch) {
  const Cluster loaded = cluster.for_batch(dispatch);
  double slowest = 0;
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    const RankLoad load = rank_load(placement, cluster.cost, dispatch, rank);
    slowest = std::max(slowest, loaded.time(rank, load));
  }
  return slowest;
}

}  // namespace tempod::inline model
