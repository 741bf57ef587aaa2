// The placement that engines use today, after the global policy of DeepSeek's EPLB. Each spare slot
// goes to the expert with the most load a replica; then replicas, heaviest first, each go to the
// lightest rank that has room. As in EPLB, a rank may get two replicas of one expert.
// It takes O(slots log slots).
#pragma once

#include <span>

#include "daemon/model/placement.h"

namespace tempod::inline solver {

// `load` is [experts], in any unit.
Placement eplb_placement(std::span<const double> load, int ranks, int slots);

}  // namespace tempod::inline solver
