// Two lower bounds on a scenario's makespan, which tell what limits a policy's gain.
#pragma once

#include <span>
#include <vector>

#include "daemon/planner/replay/step_counts.h"

namespace tempod::inline planner {

// No placement and no dispatch is below it: each active expert is loaded once, and all work is
// spread in proportion to the ranks' speeds. `counts` is [experts].
double even_floor_us(const Cluster& cluster, int ranks, std::span<const Count> counts);

// Means over all layers of the steps that were added.
class Headroom {
 public:
  explicit Headroom(const Scenario& scenario);

  void add(const StepCounts& counts);

  // No dispatch on the scenario's placement is below it, even one that sees the batch.
  double any_dispatch_us() const { return mean(any_dispatch_us_); }
  double even_us() const { return mean(even_us_); }

 private:
  double mean(const std::vector<double>& sums) const;

  const Scenario& scenario_;
  int steps_ = 0;
  std::vector<double> any_dispatch_us_;  // [layers], summed over the steps
  std::vector<double> even_us_;
};

}  // namespace tempod::inline planner
