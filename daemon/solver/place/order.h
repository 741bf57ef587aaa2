// Orders one layer's experts for an engine that has no replicas, and keeps the present order unless
// the new one is faster on traffic that it was not fitted to.
//
// A trace comes in *folds*, which share no request. Each fold judges an order that was made from
// the others. If those gain, the order that is returned is made from all folds. Totals cannot be
// split, so their order is judged after a drift.
#pragma once

#include <span>
#include <vector>

#include "daemon/model/placement.h"
#include "daemon/solver/place/picks.h"

namespace tempod::inline solver {

// Modelled makespans of a layer, under the old placement and the new.
struct BeforeAndAfter {
  double before_us = 0;
  double after_us = 0;
};

// One layer of a trace, in at least two parts that each hold a token; or none, for totals.
struct Folds {
  std::vector<TokenIds> parts = {};
  // Requests are not known, so the parts are contiguous blocks, and neighbours may share a request.
  // That flatters the gain, so the one reported is from the trace's halves.
  bool are_blocks = false;
};

struct LayerOrder {
  Placement order;
  bool is_kept = false;                      // it is the present one
  std::vector<BeforeAndAfter> judged = {};   // [sizes]: on held-out folds, or on the totals
  std::vector<BeforeAndAfter> drifted = {};  // [sizes]: on the totals, after drift.h's drift
};

// Whether each group of experts is a run of slots that starts where a group would.
bool keeps_groups_whole(const Placement& placement, int groups);

// `load` is [experts], in any unit.
// `present` has the goal's ranks. If it splits a group, it is replaced whatever that gains.
LayerOrder order_experts(std::span<const double> load, const Folds& folds, const PlaceGoal& goal,
                         const Placement& present);

}  // namespace tempod::inline solver
