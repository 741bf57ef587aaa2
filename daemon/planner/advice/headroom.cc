#include "daemon/planner/advice/headroom.h"

#include <algorithm>
#include <numeric>

#include "daemon/planner/replay/parallel.h"
#include "daemon/solver/batch/solve.h"

namespace tempod::inline planner {

double even_floor_us(const Cluster& cluster, int ranks, std::span<const Count> counts) {
  const Cost& cost = cluster.cost;
  double memory_us = 0;
  double tokens = 0;
  for (const Count count : counts) {
    // A further tile costs b2 in the same slot, or b in another.
    if (count > 0) memory_us += cost.b + std::min(cost.b, cost.b2) * (cost.tiles_of(count) - 1);
    tokens += count;
  }
  double speed = 0;
  for (int rank = 0; rank < ranks; ++rank) speed += cluster.speed(rank);
  return std::max({ranks * cost.a + memory_us, ranks * cost.c + cost.beta * tokens,
                   ranks * cost.c2 + cost.gamma * tokens}) /
         speed;
}

Headroom::Headroom(const Scenario& scenario)
    : scenario_(scenario),
      any_dispatch_us_(scenario.placements.size()),
      even_us_(scenario.placements.size()) {}

void Headroom::add(const StepCounts& counts) {
  ++steps_;
  parallel_for(std::ssize(even_us_), [&](int layer) {
    const Placement& placement = scenario_.placements[layer];
    std::vector<Count> batch(placement.experts());
    for (int source = 0; source < counts.sources(); ++source) {
      std::ranges::transform(batch, counts.of(source, layer), batch.begin(), std::plus());
    }
    const double even_us = even_floor_us(scenario_.cluster, placement.ranks(), batch);
    even_us_[layer] += even_us;
    any_dispatch_us_[layer] += std::max(
        even_us, solve_batch(Policy::kTempo, placement, scenario_.cluster, batch).lower_bound_us);
  });
}

double Headroom::mean(const std::vector<double>& sums) const {
  return std::reduce(sums.begin(), sums.end()) / sums.size() / steps_;
}

}  // namespace tempod::inline planner
