// Max-flow on a Problem's graph: spreads an amount for each choice over its links, so that no rank
// exceeds its capacity. Every choice stays fully placed, and a rank's excess is pushed along
// shortest augmenting paths to ranks with spare capacity. A search stops at the nearest such rank,
// so repairing a small change is cheap; at worst it takes O(links).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/solver/batch/problem.h"
#include "daemon/solver/batch/worklist.h"

namespace tempod::inline solver {

class Flow {
 public:
  struct Arc {
    std::int64_t amount = 0;
    std::int64_t low = 0;
    std::int64_t high = 0;
  };

  explicit Flow(const Problem& problem);

  const Arc& arc(int link) const { return arcs_[link]; }
  Split amounts() const;
  std::int64_t load(int rank) const { return nodes_[rank].load; }
  // Negative when the rank overflows.
  std::int64_t room(int rank) const { return nodes_[rank].capacity - nodes_[rank].load; }

  void set_capacity(int rank, std::int64_t capacity) { nodes_[rank].capacity = capacity; }
  void set_range(int link, std::int64_t low, std::int64_t high) {
    arcs_[link].low = low;
    arcs_[link].high = high;
  }
  void add(int link, std::int64_t amount) {
    arcs_[link].amount += amount;
    nodes_[problem_.rank_of(link)].load += amount;
    touched_.push(problem_.rank_of(link));
  }

  // Moves a rank's excess to other ranks. If that fails, `cut()` is a minimum cut: the ranks within
  // reach, which are all full and can pass on none of their load.
  bool drain(int rank);
  std::span<const int> cut() const { return {queue_.data(), queue_.data() + reached_}; }

  // The ranks on which some amount has changed, for the caller to take.
  Worklist& touched() { return touched_; }
  // Links visited so far.
  std::int64_t work() const { return work_; }

 private:
  struct Node {
    std::int64_t capacity = 0;
    std::int64_t load = 0;
    std::int64_t seen = 0;  // the last search that reached it
    int from = 0;           // on that search's path, the link that gives
    int to = 0;             // and the link, on this rank, that takes
  };

  bool search(int source);
  bool reach_through(int from, int source);
  bool augment(int source, int sink);

  const Problem& problem_;
  std::vector<Arc> arcs_;                  // [links]
  std::vector<Node> nodes_;                // [ranks]
  std::vector<std::int64_t> choice_seen_;  // [choices]
  std::vector<int> queue_;                 // [ranks]
  Worklist touched_;
  int reached_ = 0;
  std::int64_t searches_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace tempod::inline solver
