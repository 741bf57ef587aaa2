// Constraint propagation for the branch and bound: the range of tokens that each link may still
// carry if every rank is to meet a deadline. Narrowing one range narrows others, since a rank's
// links share its time and a choice's links share its tokens. A rank with time to spare takes all
// that it can, which never harms another. Each change costs one pass over a rank's links and one
// over a choice's, and can be undone.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/solver/batch/problem.h"
#include "daemon/solver/batch/worklist.h"

namespace tempod::inline solver {

class Ranges {
 public:
  // The least and the most that a link carries, or the sum of those over several links.
  struct Range {
    RankLoad low;
    RankLoad high;
  };

  explicit Ranges(const Problem& problem);

  // Opens every range again.
  void reset(double deadline_us);

  const Range& of_link(int link) const { return links_[link]; }
  const Range& of_rank(int rank) const { return ranks_[rank]; }
  const Budget& budget(int rank) const { return budgets_[rank]; }

  void set_low(int link, std::int64_t tokens);
  void set_high(int link, std::int64_t tokens);
  // Propagates the changes so far. False if the deadline cannot be met; `failed_rank` is then the
  // rank that was last revised.
  bool propagate();
  int failed_rank() const { return failed_rank_; }

  std::size_t mark() const { return trail_.size(); }
  void undo(std::size_t mark);

  // The links whose range has changed, for the caller to take.
  Worklist& changed() { return changed_; }
  // Links visited so far.
  std::int64_t work() const { return work_; }

 private:
  struct Sum {
    std::int64_t low = 0;
    std::int64_t high = 0;
  };
  struct Saved {
    int link;
    Range range;
  };

  void assign(int link, const Range& range);
  void narrow(int link, const Range& range);
  bool revise_choice(int index);
  bool revise_rank(int rank);
  void take_free_tokens(int rank);
  bool worth_narrowing(int link, const RankLoad& end, std::int64_t tokens) const;

  const Problem& problem_;
  std::vector<Range> links_;
  std::vector<Range> ranks_;
  std::vector<Budget> budgets_;
  std::vector<Sum> choices_;
  std::vector<Saved> trail_;
  Worklist stale_ranks_;
  Worklist stale_choices_;
  Worklist changed_;
  int failed_rank_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace tempod::inline solver
