#include "daemon/planner/replay/regime.h"

#include <numeric>

namespace tempod::inline planner {

Regime binding_resource(const Cost& cost, const RankLoad& load) {
  const double streaming_us = cost.b * load.active;
  const double tiles_us = cost.b2 * (load.tiles - load.active);
  const double memory_us = cost.a + streaming_us + tiles_us;
  const double compute_us = cost.c + cost.beta * load.tokens;
  if (cost.c2 + cost.gamma * load.tokens > std::max(memory_us, compute_us)) return Regime::kTraffic;
  return compute_us > memory_us || tiles_us > streaming_us ? Regime::kCompute : Regime::kMemory;
}

Regime regime_of(const ByResource& weights) {
  constexpr double kDominant = 0.8;
  const auto* largest = std::ranges::max_element(weights);
  if (*largest < kDominant * std::reduce(weights.begin(), weights.end())) return Regime::kMixed;
  return static_cast<Regime>(largest - weights.begin());
}

std::string_view name_of(Regime regime) {
  constexpr std::array kNames{"memory-bound", "compute-bound", "communication-bound", "mixed"};
  return kNames[static_cast<int>(regime)];
}

}  // namespace tempod::inline planner
