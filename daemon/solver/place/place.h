// Chooses which experts of a layer to replicate, and where, for the least expected makespan after
// dispatch, on traffic that has drifted from `load`. docs/placement.md describes the search.
//
// It is a pure function, and its work is limited by counts, never by a clock. No slot is left
// empty, and no rank holds an expert twice unless it has more slots than there are experts.
#pragma once

#include <span>

#include "daemon/model/placement.h"
#include "daemon/solver/place/goal.h"

namespace tempod {

// `load` is [experts], in any unit.
Placement place_experts(std::span<const double> load, const PlaceGoal& goal);

}  // namespace tempod
