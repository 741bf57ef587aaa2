// A *move* is one expert's weights copied into one slot of one layer.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "daemon/model/placement.h"

namespace tempod::inline solver {

struct Rearrangement {
  Placement placement;
  int moves = 0;
  double value = 0;  // the search's estimate of the makespan, over a perfectly even cluster's
};

// The least gain that justifies a move, set so that rewriting a whole layer must save 4%.
inline double min_gain_per_move(int slots) { return 0.04 / slots; }

// `next`, with each rank's slots in the order that leaves the most as they are in `current`.
Placement aligned(const Placement& next, const Placement& current);

// The same, with empty slots added to each rank up to `slots` in all.
Placement widened(const Placement& placement, int slots);

int count_moves(const Placement& current, const Placement& next);

// Chooses one rearrangement for each layer, within `max_moves` in all. It starts from each layer's
// first, and greedily takes the change with the most gain per added move, while that is at least
// min_gain_per_move.
std::vector<Placement> spend_moves(std::span<const std::vector<Rearrangement>> layers,
                                   std::optional<int> max_moves);

}  // namespace tempod::inline solver
