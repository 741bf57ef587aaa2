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
// It is divided by the number of ranks, since one rank's effect on the value falls with that.
constexpr double kStartTemperature = 5e-4;
constexpr int kValueDraws = 4;
constexpr int kProposalWork = 8;

int moves_to_put(const MovePenalty& penalty, int slot, int expert) {
  if (penalty.origin == nullptr) return 0;
  const auto rank_of = [&](int held) { return penalty.origin->rank_of(held); };
  return !std::ranges::binary_search(penalty.origin->replicas().of(expert), rank_of(slot), {},
                                     rank_of);
}

}  // namespace

void Annealer::run(double effort, const MovePenalty& penalty) {
  const Layout& layout = objective_.layout();
  const double work =
      effort * kFullWork * std::pow(std::min(layout.slots() / kFullWorkSlots, 1.0), 2);
  Proposals proposals(layout, fractions_, objective_.small_sizes(), zones_, random_);
  int moves = 0;
  for (int slot = 0; slot < layout.slots(); ++slot) {
    moves += moves_to_put(penalty, slot, layout.at(slot).expert);
  }
  for (int round = 0; work > 0 && round < kRounds; ++round) {
    objective_.recompute(kValueDraws + draws_++);
    const double temperature =
        kStartTemperature / layout.ranks() * std::pow(kCooling, round / (kRounds - 1.0));
    for (double end = objective_.work() + work / kRounds; objective_.work() < end;
         end -= kProposalWork) {
      const Change change = proposals.next();
      int added = 0;
      for (const auto& [slot, replica] : change.edits()) {
        added += moves_to_put(penalty, slot, replica.expert) -
                 moves_to_put(penalty, slot, layout.at(slot).expert);
      }
      if (change.edits().empty() || moves + added > penalty.max_moves) continue;
      const double allowance = -temperature * std::log(random_.uniform()) - penalty.price * added;
      if (objective_.try_change(change, allowance)) moves += added;
    }
  }
}

double Annealer::value() {
  double sum = 0;
  for (int draw = 0; draw < kValueDraws; ++draw) sum += objective_.recompute(draw);
  return sum / kValueDraws;
}

}  // namespace tempod::inline solver
