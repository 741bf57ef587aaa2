// Decides whether some split meets a deadline, by branch and bound.
//
// A flow of tokens proposes a split. Where that overruns a rank's memory time, the search branches
// on one of the rank's links: at most so many tiles, or more. Propagation (Ranges) and two max-flow
// relaxations prune the tree. Ranks that took part in recent conflicts are branched on first, and
// restarts bring them to the top of the tree.
//
// The problem is NP-hard, so each call has a work limit, counted in links visited.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "daemon/solver/batch/ranges.h"
#include "daemon/solver/batch/relaxation.h"

namespace tempod::inline solver {

enum class Feasibility { kMet, kImpossible, kUnknown };

class BranchAndBound {
 public:
  BranchAndBound(const Problem& problem, const Split& start);
  BranchAndBound(const BranchAndBound&) = delete;
  BranchAndBound& operator=(const BranchAndBound&) = delete;

  // Gives up once `work()` passes `work_limit`.
  Feasibility try_deadline(double deadline_us, std::int64_t work_limit);
  // The split that met the last deadline.
  Split split() const { return tokens_.flow().amounts(); }
  // Links visited so far.
  std::int64_t work() const { return work_ + ranges_.work() + tokens_.work() + memory_.work(); }

 private:
  // First the link carries at most `tokens`; failing that, more.
  struct Branch {
    int link;
    std::int64_t tokens;
    std::size_t mark;
  };

  bool consistent();
  void backtrack();
  void restart();
  void record_conflict(std::span<const int> ranks);
  std::optional<int> pick_rank();
  Branch pick_branch(int rank) const;
  double overrun(int rank) const;

  const Problem& problem_;
  Ranges ranges_;
  Relaxation tokens_;
  Relaxation memory_;
  std::vector<Branch> path_;
  std::vector<double> conflict_scores_;  // [ranks]
  double conflict_step_ = 1;
  std::vector<double> overruns_;  // [ranks]
  Worklist late_;                 // the ranks with an overrun, and some that have lost it
  std::int64_t work_ = 0;
};

}  // namespace tempod::inline solver
