#include "daemon/solver/place/place.h"

#include "daemon/solver/place/anneal.h"
#include "daemon/solver/place/drift.h"
#include "daemon/solver/place/start.h"

namespace tempod {

constexpr double kSpread = 1;

Placement place_experts(std::span<const double> load, const PlaceGoal& goal) {
  goal.validate(static_cast<int>(load.size()));
  const std::vector<double> parts = expected_parts(load);
  Objective objective(parts, goal, packed_layout(parts, goal, kSpread));
  Annealer(parts, goal.zones(), objective).run(goal.effort);
  return objective.layout().placement();
}

}  // namespace tempod
