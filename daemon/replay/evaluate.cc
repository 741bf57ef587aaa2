#include "daemon/replay/evaluate.h"

#include "daemon/replay/layer_replay.h"
#include "daemon/replay/parallel.h"

namespace tempod {

std::vector<PolicyResult> evaluate(const Scenario& scenario, Baseline baseline,
                                   std::span<const Policy> policies) {
  StepCounts counts(scenario);
  const int layer_count = scenario.workload->layers();
  std::vector<LayerReplay> layers;
  layers.reserve(layer_count);
  for (int layer = 0; layer < layer_count; ++layer) {
    layers.emplace_back(scenario, layer, policies, baseline);
  }
  for (int step = 0; step < kWarmUpSteps + scenario.judged_steps; ++step) {
    counts.load(step);
    parallel_for(layer_count, [&](int layer) { layers[layer].play(step, counts); });
  }

  std::vector<PolicyResult> results;
  for (int index = 0; index < std::ssize(policies); ++index) {
    LayerReplay::Tally sum;
    for (const LayerReplay& layer : layers) {
      sum.makespan_us += layer.tally(index).makespan_us;
      sum.picks += layer.tally(index).picks;
      sum.crossing_picks += layer.tally(index).crossing_picks;
    }
    results.push_back({.policy = policies[index],
                       .makespan_us = sum.makespan_us / layer_count / scenario.judged_steps,
                       .cross_node_share = sum.picks > 0 ? sum.crossing_picks / sum.picks : 0});
  }
  return results;
}

}  // namespace tempod
