// Swaps experts between ranks for the least sum of PairCosts, by simulated annealing. It keeps what
// each expert would cost on each rank, so a swap is judged in O(1) and made in O(experts).
#pragma once

#include "daemon/model/placement.h"
#include "daemon/solver/place/pair_costs.h"

namespace tempod::inline solver {

// An order of the experts. Each of the goal's groups stays a run of consecutive slots, as grouped
// routing needs of a reordered checkpoint.
Placement search_order(const PairCosts& costs, const PlaceGoal& goal);

enum class MeanLoads {
  kEven,  // as if each replica had an average expert's load
  kHeld,  // each rank keeps about its own, which was chosen with the replicas in mind
};

// `start`, with its unreplicated experts swapped within their zones so that those busy together
// are apart.
Placement separate_pairs(const PairCosts& costs, const PlaceGoal& goal, const Placement& start,
                         MeanLoads loads);

}  // namespace tempod::inline solver
