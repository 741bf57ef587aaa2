// Plays a scenario under several policies side by side, on the same batches. Tables are made as
// tempod makes them, from earlier batches only and on the steps of schedule.h, and each token draws
// its replica by itself from its rank's shares. The result does not depend on the number of cores.
#pragma once

#include <span>
#include <vector>

#include "daemon/model/policy.h"
#include "daemon/replay/scenario.h"

namespace tempod {

struct PolicyResult {
  Policy policy = Policy::kUniform;
  double makespan_us = 0;       // modelled; the mean over layers and judged steps
  double cross_node_share = 0;  // of picks, those served on another node than they started on
};

// One result for each of `policies`, in their order.
std::vector<PolicyResult> evaluate(const Scenario& scenario, Baseline baseline = Baseline::kUniform,
                                   std::span<const Policy> policies = kPolicies);

// The part of the baseline's time that is saved; negative for a loss.
inline double gain_over(double baseline_us, double makespan_us) {
  return baseline_us > 0 ? 1 - makespan_us / baseline_us : 0;
}

}  // namespace tempod
