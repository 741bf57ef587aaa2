// Chooses which experts of a layer to replicate, and where, for the least expected makespan after
// dispatch, on traffic that has drifted from `load`.
//
// It starts from an EPLB-like packing, and improves that by simulated annealing (anneal.h) on an
// estimate of the makespan (objective.h). A layer takes about 0.15 s at the default effort.
// With a trace, it then parts the experts that are busy together (pair_search.h).
//
// Where ranks hold the same tokens, the kernel sees each batch and sends a replicated expert to its
// least busy rank. What is left to win is in the other experts, so the annealing, which plans
// tables, is left out, and the pair search evens those out.
//
// These are pure functions, and their work is limited by counts, never by a clock. They leave no
// slot empty, and add no expert to a rank that holds it unless it has more slots than experts.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "daemon/solver/place/goal.h"
#include "daemon/solver/place/moves.h"
#include "daemon/solver/place/picks.h"

namespace tempod::inline solver {

// `load` is [experts], in any unit. `trace` may be null.
Placement place_experts(std::span<const double> load, const PlaceGoal& goal,
                        const TokenIds* trace = nullptr);

// Why a placement does not meet the goal, as in "has empty slots"; null if it does.
const char* violation_of(const Placement& placement, const PlaceGoal& goal);

// Ways to improve on `current`, from few moves to many. The first is `current` itself, unless that
// violates the goal; then a bound on the moves is refused.
std::vector<Rearrangement> rearrangements(std::span<const double> load, const PlaceGoal& goal,
                                          const Placement& current, std::optional<int> max_moves);

}  // namespace tempod::inline solver
