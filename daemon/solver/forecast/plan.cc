#include "daemon/solver/forecast/plan.h"

#include "daemon/solver/forecast/mean_batch.h"
#include "daemon/solver/forecast/node_mix.h"
#include "daemon/solver/forecast/sampler.h"

namespace tempod {

Shares fit_shares(Policy policy, const Placement& placement, const Cluster& cluster,
                  const History& history) {
  switch (policy) {
    case Policy::kUniform:
      return uniform_shares(placement.replicas(), placement.slots());
    case Policy::kStatic:
      return shares_among_closest(placement.replicas(), placement.slots(), std::identity{});
    case Policy::kNearest:
      return nearest_effect(placement, cluster, history);
    default:
      return mean_batch_shares(policy, placement, cluster, Window::all(history));
  }
}

Plan refresh_plan(Policy policy, Baseline baseline, const Placement& placement,
                  const Cluster& cluster, const History& history, const Plan* /*current*/) {
  const auto table_of = [&](Policy chosen) {
    return Table{.shares = fit_shares(chosen, placement, cluster, history),
                 .nearest = chosen == Policy::kNearest};
  };
  const Sampler sampler(placement, cluster, Window::all(history));
  Plan plan{.table = table_of(policy), .is_baseline = policy == policy_of(baseline)};
  const Table fallback = table_of(policy_of(baseline));
  plan.expected_us = sampler.mean_makespan(plan.table.shares);
  plan.baseline_us = sampler.mean_makespan(fallback.shares);
  if (policy == Policy::kTempo && plan.expected_us >= plan.baseline_us) {
    return {fallback, true, plan.baseline_us, plan.baseline_us};
  }
  return plan;
}

}  // namespace tempod
