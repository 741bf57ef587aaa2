#include "daemon/solver/forecast/mean_load.h"

#include "daemon/solver/math/fast_math.h"

namespace tempod::inline solver {

std::vector<float> mean_counts(const Window& window) {
  std::vector<float> means(window.history.experts());
  for (int batch = 0; batch < window.size(); ++batch) {
    const auto counts = window.batch(batch);
    for (std::size_t expert = 0; expert < means.size(); ++expert) means[expert] += counts[expert];
  }
  for (float& mean : means) mean /= window.size();
  return means;
}

std::vector<double> mean_rank_times(const Placement& placement, const Cluster& cluster,
                                    std::span<const float> means, const Shares& shares) {
  const Cost& cost = cluster.cost;
  const int width = placement.slots_per_rank();
  std::vector<double> times(placement.ranks());
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    double memory_us = 0;
    double tokens = 0;
    for (int slot = rank * width; slot < (rank + 1) * width; ++slot) {
      if (shares[slot] == 0) continue;
      const float rate = shares[slot] * means[placement.phy2log()[slot]];
      memory_us += memory_added(cost, chance_of_any(rate), cost.mean_later_tiles(rate));
      tokens += rate;
    }
    times[rank] = rank_time(cost, memory_us, tokens) / cluster.speed(rank);
  }
  return times;
}

}  // namespace tempod::inline solver
