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

// The least that a move must take off the value: rewriting a whole layer must save 4%.
inline double worth_of_a_move(int slots) { return 0.04 / slots; }

// `next`, with each rank's slots in the order that leaves the most as they are in `current`.
Placement aligned(const Placement& next, const Placement& current);

int count_moves(const Placement& current, const Placement& next);

// One of each layer's rearrangements. From the first of each, it takes the change that gains the
// most for each move it adds, for as long as one is worth its moves and fits in `max_moves`.
std::vector<Placement> spend_moves(std::span<const std::vector<Rearrangement>> layers,
                                   std::optional<int> max_moves);

}  // namespace tempod::inline solver
