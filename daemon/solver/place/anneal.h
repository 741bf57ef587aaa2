// Lowers an Objective by simulated annealing. The drifted workloads are drawn anew for each round,
// so the layout is not fitted to any of them.
#pragma once

#include <span>

#include "daemon/solver/place/dice.h"
#include "daemon/solver/place/objective.h"

namespace tempod::inline solver {

// What it costs to put an expert on a rank that did not hold it.
struct Toll {
  const Placement* origin = nullptr;  // null where moves are free
  double price = 0;
  int max_moves = 0;
};

class Annealer {
 public:
  Annealer(std::span<const double> parts, int zones, Objective& objective)
      : parts_(parts), zones_(zones), objective_(objective) {}

  // `effort` is PlaceGoal's.
  void run(double effort, const Toll& toll = {});
  // On workloads that no run has seen, and the same ones every time.
  double value();

 private:
  std::span<const double> parts_;
  int zones_;
  Objective& objective_;
  Dice dice_;
  int draws_ = 0;
};

}  // namespace tempod::inline solver
