#include "daemon/solver/place/anneal.h"

#include <algorithm>
#include <cmath>

#include "daemon/solver/place/proposals.h"

namespace tempod::inline solver {
namespace {

constexpr int kRounds = 16;
constexpr double kCooling = 0.1;
// In the units of Objective::work, for a layer of kFullWorkSlots or more. Smaller ones settle
// sooner.
constexpr double kFullWork = 1e7;
constexpr double kFullWorkSlots = 256;
// Over the ranks, since one rank's part of the value falls with their number.
constexpr double kHeat = 5e-4;
constexpr int kValueDraws = 4;
constexpr int kProposalWork = 8;

int moves_to_put(const Toll& toll, int slot, int expert) {
  if (toll.origin == nullptr) return 0;
  const auto rank_of = [&](int held) { return toll.origin->rank_of(held); };
  return !std::ranges::binary_search(toll.origin->replicas().of(expert), rank_of(slot), {},
                                     rank_of);
}

}  // namespace

void Annealer::run(double effort, const Toll& toll) {
  const Layout& layout = objective_.layout();
  const double work =
      effort * kFullWork * std::pow(std::min(layout.slots() / kFullWorkSlots, 1.0), 2);
  Proposals proposals(layout, parts_, objective_.small_sizes(), zones_, dice_);
  int moves = 0;
  for (int slot = 0; slot < layout.slots(); ++slot) {
    moves += moves_to_put(toll, slot, layout.at(slot).expert);
  }
  for (int round = 0; work > 0 && round < kRounds; ++round) {
    objective_.settle(kValueDraws + draws_++);
    const double temperature = kHeat / layout.ranks() * std::pow(kCooling, round / (kRounds - 1.0));
    for (double end = objective_.work() + work / kRounds; objective_.work() < end;
         end -= kProposalWork) {
      const Change change = proposals.next();
      int added = 0;
      for (const auto& [slot, replica] : change.edits()) {
        added += moves_to_put(toll, slot, replica.expert) -
                 moves_to_put(toll, slot, layout.at(slot).expert);
      }
      if (change.edits().empty() || moves + added > toll.max_moves) continue;
      const double allowance = -temperature * std::log(dice_.uniform()) - toll.price * added;
      if (objective_.try_change(change, allowance)) moves += added;
    }
  }
}

double Annealer::value() {
  double sum = 0;
  for (int draw = 0; draw < kValueDraws; ++draw) sum += objective_.settle(draw);
  return sum / kValueDraws;
}

}  // namespace tempod::inline solver
