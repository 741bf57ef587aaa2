// Keeps groups of experts within nodes, as EPLB's hierarchical policy does. A *zone* is such a
// node, or the whole cluster where there are no groups.
#pragma once

#include <span>
#include <vector>

#include "daemon/model/placement.h"
#include "daemon/solver/place/goal.h"

namespace tempod::inline solver {

struct Zone {
  std::vector<int> experts;
  std::vector<double> load;  // of each of them
};

// Equally many groups to each zone: the heaviest first, each to the lightest zone that has room.
std::vector<Zone> pack_groups(std::span<const double> load, const PlaceGoal& goal);

bool keeps_groups(const Placement& placement, const PlaceGoal& goal);

// EPLB's placement: by its hierarchical policy if the goal has groups, else by its global one.
Placement eplb_placement(std::span<const double> load, const PlaceGoal& goal);

}  // namespace tempod::inline solver
