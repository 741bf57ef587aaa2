// Which line of the cost model sets a rank's time.
#pragma once

#include <array>
#include <string_view>

#include "daemon/model/cost.h"

namespace tempod::inline planner {

enum class Regime { kMemory, kCompute, kTraffic, kMixed };

// A weight for each of kMemory, kCompute and kTraffic.
using ByResource = std::array<double, 3>;

// Never kMixed. Time spent mostly on tiles after a slot's first is compute, whichever line has it.
Regime binding_resource(const Cost& cost, double active, double later_tiles, double tokens);

inline Regime binding_resource(const Cost& cost, const RankLoad& load) {
  return binding_resource(cost, load.active, load.later_tiles(), load.tokens);
}

// The resource that has four fifths of the weight, else kMixed.
Regime regime_of(const ByResource& weights);

// "memory-bound", "compute-bound", "communication-bound" or "mixed".
std::string_view name_of(Regime regime);

}  // namespace tempod::inline planner
