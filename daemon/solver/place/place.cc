#include "daemon/solver/place/place.h"

#include <algorithm>
#include <array>

#include "daemon/solver/place/anneal.h"
#include "daemon/solver/place/drift.h"
#include "daemon/solver/place/initial_layout.h"
#include "daemon/solver/place/pair_search.h"
#include "daemon/solver/place/zones.h"

namespace tempod::inline solver {
namespace {

// Exponents for replica_counts. Annealing seldom changes how many replicas an expert has, so each
// gets a short trial run.
constexpr std::array kExponents{1.0, 1.5};
constexpr double kTrialEffort = 0.15;
// The price of a move at each stage, in multiples of min_gain_per_move.
constexpr std::array kPrices{30, 10, 3, 1};

class PlacementSearch {
 public:
  PlacementSearch(std::span<const double> load, const PlaceGoal& goal)
      : goal_(goal),
        fractions_(expected_fractions(load, 0)),
        objective_(fractions_, goal, packed_layout(fractions_, goal, kExponents[0])),
        annealer_(fractions_, goal.zones(), objective_) {}

  Placement from_scratch(double effort) {
    std::vector<Layout> layouts;
    std::vector<double> values;
    for (const double exponent : kExponents) {
      objective_.load(packed_layout(fractions_, goal_, exponent));
      annealer_.run(effort * kTrialEffort);
      layouts.push_back(objective_.layout());
      values.push_back(annealer_.value());
    }
    objective_.load(layouts[std::ranges::min_element(values) - values.begin()]);
    annealer_.run(effort * (1 - kTrialEffort * kExponents.size()));
    return objective_.layout().placement();
  }

  // Moves get cheaper at each stage, so the ones that pay best come first.
  std::vector<Rearrangement> in_stages(const Placement& current, int max_moves, double effort) {
    objective_.load(layout_of(current));
    annealer_.run(effort * kTrialEffort, {.origin = &current});
    std::vector<Rearrangement> stages{as_change_to(current)};
    for (const int price : kPrices) {
      annealer_.run(effort / kPrices.size(),
                    {&current, price * min_gain_per_move(goal_.slots), max_moves});
      stages.push_back(as_change_to(current));
    }
    return stages;
  }

  Rearrangement as_change_to(const Placement& current) {
    const Placement found = aligned(objective_.layout().placement(), current);
    return {found, count_moves(current, found), annealer_.value()};
  }

 private:
  const PlaceGoal& goal_;
  std::vector<double> fractions_;
  Objective objective_;
  Annealer annealer_;
};

}  // namespace

const char* violation_of(const Placement& placement, const PlaceGoal& goal) {
  if (std::ranges::count(placement.phy2log(), kEmptySlot) > 0) return "has empty slots";
  return keeps_groups(placement, goal) ? nullptr : "has a group on several nodes";
}

Placement place_experts(std::span<const double> load, const PlaceGoal& goal,
                        const TokenIds* trace) {
  goal.validate(static_cast<int>(load.size()));
  const auto pair_costs = [&] { return PairCosts(picks_of(load, goal.top_k, trace), goal); };
  if (goal.same_tokens) {
    const Layout packed = packed_layout(expected_fractions(load, 0), goal, kExponents[0]);
    return separate_pairs(pair_costs(), goal, packed.placement(), MeanLoads::kEven);
  }
  Placement annealed = PlacementSearch(load, goal).from_scratch(goal.effort);
  if (trace == nullptr) return annealed;
  return separate_pairs(pair_costs(), goal, annealed, MeanLoads::kHeld);
}

std::vector<Rearrangement> rearrangements(std::span<const double> load, const PlaceGoal& goal,
                                          const Placement& current, std::optional<int> max_moves) {
  goal.validate(static_cast<int>(load.size()));
  if (current.ranks() != goal.ranks || current.slots() != goal.slots ||
      current.experts() != std::ssize(load)) {
    refuse("the current placement has other ranks, slots or experts than the new one");
  }
  const char* violation = violation_of(current, goal);
  if (violation != nullptr && max_moves) {
    refuse("the current placement ", violation, "; place once with no bound on the moves");
  }
  PlacementSearch search(load, goal);
  // A fresh placement moves most slots.
  const bool may_start_from_scratch = max_moves.value_or(goal.slots) > goal.slots / 2;
  const double effort =
      may_start_from_scratch && violation == nullptr ? goal.effort / 2 : goal.effort;
  std::vector<Rearrangement> found;
  if (violation == nullptr)
    found = search.in_stages(current, max_moves.value_or(goal.slots), effort);
  if (may_start_from_scratch) {
    search.from_scratch(effort);
    found.push_back(search.as_change_to(current));
  }
  return found;
}

}  // namespace tempod::inline solver
