// Ejection chains: sequences of moves that help only together. When active slots set the time, a
// slow rank often shares no expert with a fast one. It must pass an expert to a rank that passes
// another on, or swaps one back.
//
// A move shifts all of a slot's share, or half of a hot one's. A chain starts with any move off a
// rank that dominates the makespan, even a move for the worse, and goes on with the best move off
// the rank that has just received. It is kept as soon as it improves the value, and undone if it
// does not within four moves. Each step tries O(slots of a rank) moves.
#pragma once

#include <functional>

#include "daemon/solver/forecast/soft_makespan.h"

namespace tempod::inline solver {

// Tries at most `chains` chains, and calls `changed` for each rank of those that it keeps. Returns
// the fall in SoftMakespan::bits.
float follow_chains(SoftMakespan& soft, int chains, const std::function<void(int)>& changed);

}  // namespace tempod::inline solver
