#include "daemon/model/cluster.h"

#include <algorithm>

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

double makespan(const Placement& placement, const Cluster& cluster,
                std::span<const Count> dispatch) {
  double slowest = 0;
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    const RankLoad load = rank_load(placement, cluster.cost, dispatch, rank);
    slowest = std::max(slowest, cluster.time(rank, load));
  }
  return slowest;
}

}  // namespace tempod::inline model
