// Brackets a batch's optimal makespan between the best split found so far and the best lower bound.
// Each method costs a pass over the links, or one token LP.
#pragma once

#include "daemon/solver/batch/problem.h"

namespace tempod::inline solver {

class Bracket {
 public:
  // Starts from the greedy split and the fixed loads.
  explicit Bracket(const Problem& problem);

  const Split& split() const { return split_; }
  double makespan() const { return makespan_; }
  double bound() const { return bound_; }
  // The latest deadline that the split does not meet.
  double next_deadline() const { return makespan_ * (1 - 4 * kTimeTolerance); }
  // The split is optimal.
  bool closed() const { return next_deadline() <= bound_; }

  // Keeps `rival` if it is quicker.
  void offer(Split rival);
  void rule_out(double deadline) { bound_ = std::max(bound_, deadline); }
  // Solves the token LP. It ignores the memory line, so it is a lower bound, and often the optimum.
  void apply_token_lp();
  // Moves to the best split that needs no activation or tile beyond those of the present one.
  void polish();

 private:
  bool tokens_exceed_bound() const;
  template <typename Most>
  double offer_levelled(Most most);

  const Problem& problem_;
  Split split_;
  double makespan_;
  double bound_;
};

}  // namespace tempod::inline solver
