#include "daemon/solver/place/place.h"

#include <algorithm>
#include <array>

#include "daemon/solver/place/anneal.h"
#include "daemon/solver/place/drift.h"
#include "daemon/solver/place/start.h"
#include "daemon/solver/place/zones.h"

namespace tempod::inline solver {
namespace {

// Annealing seldom changes how many replicas an expert has, so each rule for that gets a trial.
constexpr std::array kSpreads{1.0, 1.5};
constexpr double kTrialEffort = 0.15;
// Of a move, as multiples of the least that is worth one.
constexpr std::array kPrices{30, 10, 3, 1};

class Search {
 public:
  Search(std::span<const double> load, const PlaceGoal& goal)
      : goal_(goal),
        parts_(expected_parts(load, 0)),
        objective_(parts_, goal, packed_layout(parts_, goal, kSpreads[0])),
        annealer_(parts_, goal.zones(), objective_) {}

  Placement afresh(double effort) {
    std::vector<Layout> layouts;
    std::vector<double> values;
    for (const double spread : kSpreads) {
      objective_.load(packed_layout(parts_, goal_, spread));
      annealer_.run(effort * kTrialEffort);
      layouts.push_back(objective_.layout());
      values.push_back(annealer_.value());
    }
    objective_.load(layouts[std::ranges::min_element(values) - values.begin()]);
    annealer_.run(effort * (1 - kTrialEffort * kSpreads.size()));
    return objective_.layout().placement();
  }

  // Moves get cheaper at each stage, so the ones that pay best come first.
  std::vector<Rearrangement> in_stages(const Placement& current, int max_moves, double effort) {
    objective_.load(layout_of(current));
    annealer_.run(effort * kTrialEffort, {.origin = &current});
    std::vector<Rearrangement> stages{as_change_to(current)};
    for (const int price : kPrices) {
      annealer_.run(effort / kPrices.size(),
                    {&current, price * worth_of_a_move(goal_.slots), max_moves});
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
  std::vector<double> parts_;
  Objective objective_;
  Annealer annealer_;
};

}  // namespace

const char* flaw_of(const Placement& placement, const PlaceGoal& goal) {
  if (std::ranges::count(placement.phy2log(), kEmptySlot) > 0) return "has empty slots";
  return keeps_groups(placement, goal) ? nullptr : "has a group on several nodes";
}

Placement place_experts(std::span<const double> load, const PlaceGoal& goal) {
  goal.validate(static_cast<int>(load.size()));
  return Search(load, goal).afresh(goal.effort);
}

std::vector<Rearrangement> rearrangements(std::span<const double> load, const PlaceGoal& goal,
                                          const Placement& current, std::optional<int> max_moves) {
  goal.validate(static_cast<int>(load.size()));
  if (current.ranks() != goal.ranks || current.slots() != goal.slots ||
      current.experts() != std::ssize(load)) {
    refuse("the current placement has other ranks, slots or experts than the new one");
  }
  const char* flaw = flaw_of(current, goal);
  if (flaw != nullptr && max_moves) {
    refuse("the current placement ", flaw, "; place once with no bound on the moves");
  }
  Search search(load, goal);
  // A fresh placement moves most slots.
  const bool may_start_afresh = max_moves.value_or(goal.slots) > goal.slots / 2;
  const double effort = may_start_afresh && flaw == nullptr ? goal.effort / 2 : goal.effort;
  std::vector<Rearrangement> found;
  if (flaw == nullptr) found = search.in_stages(current, max_moves.value_or(goal.slots), effort);
  if (may_start_afresh) {
    search.afresh(effort);
    found.push_back(search.as_change_to(current));
  }
  return found;
}

}  // namespace tempod::inline solver
