// The dispatch rules that ignore the cost model. Each is linear in the slots, after a sort.
#pragma once

#include <span>

#include "daemon/solver/batch/problem.h"

namespace tempod::inline solver {

// Equal parts for an expert's replicas; the odd tokens go to its lowest slots.
Dispatch dispatch_uniform(const Placement& placement, std::span<const Count> counts);

// Each expert whole to its lowest slot.
Dispatch dispatch_static(const Placement& placement, std::span<const Count> counts);

// METRO: each expert whole to the rank with the fewest activated experts for its speed. Experts
// with the fewest ranks go first, and ties go to the rank with fewer tokens.
Split split_metro(const Problem& problem);

// Whole experts, heaviest first, dealt to the ranks in turn, passing over those that lack them.
Split split_round_robin(const Problem& problem);

}  // namespace tempod::inline solver
