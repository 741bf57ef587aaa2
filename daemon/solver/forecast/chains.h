// Moves that pay only together. When ranks count active slots, a slow rank often has no fast
// neighbour: it must hand an expert to a rank that hands another on, or swaps one back.
//
// A link moves all of a slot's share, or half of a hot one's. A chain starts with any link off a
// much-blamed rank, even for the worse, and goes on with the best link off the rank that has just
// received. It is kept as soon as it is ahead, and undone if it never is.
#pragma once

#include <functional>

#include "daemon/solver/forecast/soft_makespan.h"

namespace tempod::inline solver {

// Starts at most `chains` of them, calls `changed` for the ranks of those it keeps, and returns the
// bits gained.
float follow_chains(SoftMakespan& soft, int chains, const std::function<void(int)>& changed);

}  // namespace tempod::inline solver
