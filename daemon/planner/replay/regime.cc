#include "daemon/planner/replay/regime.h"

#include <numeric>

namespace tempod::inline planner {

Regime binding_resource(const Cost& cost, double active, double later_tiles, double tokens) {
  const double memory_us = memory_line(cost, memory_added(cost, active, later_tiles));
  const double compute_us = compute_line(cost, tokens);
  if (traffic_line(cost, tokens) > std::max(memory_us, compute_us)) return Regime::kTraffic;
  const bool mostly_later_tiles =
      memory_added(cost, 0, later_tiles) > memory_added(cost, active, 0);
  return compute_us > memory_us || mostly_later_tiles ? Regime::kCompute : Regime::kMemory;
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
