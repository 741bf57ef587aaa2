// A split with each rank's load and time kept up to date, so that a move is priced in O(1).
#pragma once

#include <algorithm>
#include <vector>

#include "daemon/solver/batch/problem.h"

namespace tempod::inline solver {

class Schedule {
 public:
  // A rank's time as a function of the tokens added to one of its links.
  struct TimeCurve {
    const Problem& problem;
    int link;
    std::int64_t tokens;
    RankLoad others;

    double operator()(std::int64_t more) const {
      const RankLoad load = others + problem.load_of(link, tokens + more);
      return problem.cluster().time(problem.rank_of(link), load);
    }
  };

  // Starts with the fixed loads alone.
  explicit Schedule(const Problem& problem)
      : problem_(problem),
        split_(problem.links().size()),
        loads_(problem.ranks()),
        times_(problem.ranks()) {
    for (int rank = 0; rank < problem.ranks(); ++rank) set_load(rank, problem.fixed(rank));
  }

  const Problem& problem() const { return problem_; }
  const Split& split() const { return split_; }
  const RankLoad& load(int rank) const { return loads_[rank]; }
  double time(int rank) const { return times_[rank]; }
  int bottleneck() const {
    return static_cast<int>(std::ranges::max_element(times_) - times_.begin());
  }

  // What adding `tokens`, which may be negative, to a link does to its rank's load.
  RankLoad change(int link, std::int64_t tokens) const {
    return problem_.load_of(link, split_[link] + tokens) - problem_.load_of(link, split_[link]);
  }
  TimeCurve time_curve(int link) const {
    const std::int64_t tokens = split_[link];
    return {problem_, link, tokens,
            loads_[problem_.rank_of(link)] - problem_.load_of(link, tokens)};
  }
  double time_with(int link, std::int64_t tokens) const { return time_curve(link)(tokens); }

  void add(int link, std::int64_t tokens) {
    const int rank = problem_.rank_of(link);
    set_load(rank, loads_[rank] + change(link, tokens));
    split_[link] += tokens;
  }
  void move(int from, int to, std::int64_t tokens) {
    add(from, -tokens);
    add(to, tokens);
  }

 private:
  void set_load(int rank, const RankLoad& load) {
    loads_[rank] = load;
    times_[rank] = problem_.cluster().time(rank, load);
  }

  const Problem& problem_;
  Split split_;
  std::vector<RankLoad> loads_;  // [ranks]
  std::vector<double> times_;    // [ranks]
};

}  // namespace tempod::inline solver
