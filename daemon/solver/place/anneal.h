// Minimises an Objective by simulated annealing. The drifted workloads are drawn anew for each
// round, so the layout overfits none of them. The work is a fixed budget of Objective::work.
#pragma once

#include <span>

#include "daemon/solver/math/random.h"
#include "daemon/solver/place/objective.h"

namespace tempod::inline solver {

// What it costs to put an expert on a rank that did not hold it.
struct MovePenalty {
  const Placement* origin = nullptr;  // null where moves are free
  double price = 0;
  int max_moves = 0;
};

class Annealer {
 public:
  Annealer(std::span<const double> fractions, int zones, Objective& objective)
      : fractions_(fractions), zones_(zones), objective_(objective) {}

  // `effort` is PlaceGoal's.
  void run(double effort, const MovePenalty& penalty = {});
  // The objective on held-out workloads, which are the same at every call.
  double value();

 private:
  std::span<const double> fractions_;
  int zones_;
  Objective& objective_;
  Random random_{0};
  int draws_ = 0;
};

}  // namespace tempod::inline solver
