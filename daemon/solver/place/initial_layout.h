// Starting layouts for the placement search.
#pragma once

#include <span>

#include "daemon/solver/place/goal.h"
#include "daemon/solver/place/layout.h"

namespace tempod::inline solver {

// EPLB's packing, with two changes. No rank gets more than its share of first copies, so a small
// batch need activate no more slots than that on any rank. And no rank holds an expert twice if
// that can be avoided. `exponent` is that of replica_counts. O(slots × ranks).
Layout packed_layout(std::span<const double> load, const PlaceGoal& goal, double exponent);

// The layout of a placement that has no empty slot. One replica of each expert is in use, chosen to
// balance the ranks' active slots.
Layout layout_of(const Placement& placement);

}  // namespace tempod::inline solver
