// The placement that engines use today, after the global policy of DeepSeek's EPLB: replicate the
// busiest experts, then pack the replicas onto ranks. As in EPLB, a rank may get two replicas of
// one expert. Each function takes O(slots log slots).
#pragma once

#include <span>
#include <vector>

#include "daemon/model/placement.h"

namespace tempod::inline solver {

// `load` is [experts], in any unit.
Placement eplb_placement(std::span<const double> load, int ranks, int slots);

// [experts]: how many replicas each gets, up to `most`. Each spare slot goes to the expert with the
// largest load / replicas^exponent. EPLB's exponent is 1; a larger one replicates more experts.
std::vector<int> replica_counts(std::span<const double> load, int slots, int most, double exponent);

// [packs][weights.size() / packs], flattened: indices into `weights`. Items go, heaviest first,
// each to the lightest pack that has room.
std::vector<int> balanced_packing(std::span<const double> weights, int packs);

// Indices into `weights`. Equal weights keep their order.
std::vector<int> heaviest_first(std::span<const double> weights);

}  // namespace tempod::inline solver
