// One batch's dispatch problem, as a bipartite graph. Each replicated expert that has tokens is a
// *choice*, with an edge, or *link*, to each rank that holds it. An expert with one slot leaves
// nothing to decide, and is a fixed load on its rank. Building the graph takes O(slots).
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "daemon/model/cluster.h"
#include "daemon/solver/batch/inverse_cost.h"

namespace tempod::inline solver {

// [links]: the tokens that each link carries.
using Split = std::vector<std::int64_t>;

constexpr RankLoad operator+(const RankLoad& x, const RankLoad& y) {
  return {x.active + y.active, x.tokens + y.tokens, x.tiles + y.tiles};
}
constexpr RankLoad operator-(const RankLoad& x, const RankLoad& y) {
  return {x.active - y.active, x.tokens - y.tokens, x.tiles - y.tiles};
}

struct Choice {
  std::int64_t tokens;
  int expert;
  int begin;  // its links are begin to end - 1, by ascending rank
  int end;
};

struct Link {
  int choice;
  int rank;
  int replica;  // the first of the expert's replicas on this rank
  int copies;   // how many of them are worth using: more than one only if b2 > b
};

// What a rank's links may take together, on top of its fixed load.
struct Budget {
  std::int64_t tokens = 0;
  double memory_us = 0;
};

class Problem {
 public:
  // Keeps references to the placement and the cluster. `counts` is [experts].
  Problem(const Placement& placement, const Cluster& cluster, std::span<const Count> counts);

  const Cluster& cluster() const { return cluster_; }
  const Cost& cost() const { return cluster_.cost; }
  int ranks() const { return placement_.ranks(); }
  const RankLoad& fixed(int rank) const { return fixed_[rank]; }
  std::span<const Choice> choices() const { return choices_; }
  std::span<const Link> links() const { return links_; }
  const Choice& choice_of(int link) const { return choices_[links_[link].choice]; }
  int rank_of(int link) const { return links_[link].rank; }
  std::span<const int> links_of(int rank) const {
    return {by_rank_.data() + rank_begin_[rank], by_rank_.data() + rank_begin_[rank + 1]};
  }

  // As Cost::tiles_of, by a 32-bit division, which is faster.
  std::int64_t tiles_of(std::int64_t tokens) const {
    return tokens == 0 ? 0 : static_cast<Count>(tokens - 1) / static_cast<Count>(cost().tile) + 1;
  }
  // The cheapest way for a link to carry `tokens`.
  RankLoad load_of(int link, std::int64_t tokens) const {
    const std::int64_t tiles = tiles_of(tokens);
    return {std::min<std::int64_t>(tiles, links_[link].copies), tokens, tiles};
  }
  // The most tokens that a link with this load can carry without adding memory time.
  std::int64_t tokens_at_same_memory(const RankLoad& load) const {
    return cost().b2 == 0 ? load.active * kUnlimited : load.tiles * cost().tile;
  }
  // The most tokens that a link carries in `memory_us`.
  std::int64_t tokens_for_memory(int link, double memory_us) const {
    if (memory_us < cost().b) return 0;
    const int copies = links_[link].copies;
    const double later = memory_us - cost().b * copies;
    const std::int64_t tiles =
        later < 0 ? affordable(memory_us, cost().b) : copies + affordable(later, cost().b2);
    return std::min(tiles, choice_of(link).tokens) * cost().tile;
  }
  Budget budget(int rank, double deadline_us) const {
    const double time = deadline_us * cluster_.speed(rank);
    return {tokens_within(cost(), time) - fixed_[rank].tokens,
            time * (1 + kTimeTolerance) - memory_line(cost(), cost().memory_us(fixed_[rank]))};
  }

  RankLoad rank_load(int rank, const Split& split) const;
  double makespan_of(const Split& split) const;
  // The slowest rank's time with its fixed load alone.
  double fixed_makespan() const { return fixed_makespan_; }

  // The choices' indices, most tokens first.
  std::vector<int> heaviest_first() const;
  Dispatch dispatch_of(const Split& split) const;

 private:
  void add_choice(int expert, Count tokens);
  void index_by_rank();

  const Placement& placement_;
  const Cluster& cluster_;
  Dispatch fixed_tokens_;        // [slots]
  std::vector<RankLoad> fixed_;  // [ranks]
  double fixed_makespan_ = 0;
  std::vector<Choice> choices_;
  std::vector<Link> links_;
  std::vector<int> rank_begin_;  // [ranks + 1], into by_rank_
  std::vector<int> by_rank_;     // [links]
};

}  // namespace tempod::inline solver
