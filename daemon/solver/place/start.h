// Where a search starts.
#pragma once

#include <span>

#include "daemon/solver/place/goal.h"
#include "daemon/solver/place/layout.h"

namespace tempod::inline solver {

// EPLB's packing, except that no rank gets more than its share of first copies, so that small
// batches can activate that few slots on each, and that no rank holds an expert twice if it can be
// helped. A spare slot goes to the expert with the most load over replicas^spread: EPLB's rule is a
// spread of 1, and a larger one replicates more experts. It takes O(slots × ranks).
Layout packed_layout(std::span<const double> load, const PlaceGoal& goal, double spread);

// A placement with no empty slot, using one replica of each expert, as evenly as it allows.
Layout layout_of(const Placement& placement);

}  // namespace tempod::inline solver
