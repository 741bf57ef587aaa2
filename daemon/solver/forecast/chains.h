// Moves that pay only together. When ranks count active slots, a slow rank often has no fast
// neighbour: it must hand an expert to a rank that hands another on, or swaps one back.
//
// A chain starts with any whole slot's move off a much-blamed rank, even for the worse. Each
// further link is the best whole move off the rank that has just received. The chain is kept as
// soon as it is ahead, and undone if it never is.
#pragma once

#include <functional>

#include "daemon/solver/forecast/soft_makespan.h"

namespace tempod {

// Starts at most `chains` of them, calls `changed` for the ranks of those it keeps, and returns the
// bits gained.
float follow_chains(SoftMakespan& soft, int chains, const std::function<void(int)>& changed);

}  // namespace tempod
