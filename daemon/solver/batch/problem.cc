#include "daemon/solver/batch/problem.h"

#include <numeric>

namespace tempod::inline solver {

Problem::Problem(const Placement& placement, const Cluster& cluster, std::span<const Count> counts)
    : placement_(placement),
      cluster_(cluster),
      fixed_tokens_(placement.slots()),
      fixed_(placement.ranks()),
      rank_begin_(placement.ranks() + 1) {
  const auto phy2log = placement.phy2log();
  for (int slot = 0; slot < placement.slots(); ++slot) {
    if (phy2log[slot] != kEmptySlot) fixed_tokens_[slot] = counts[phy2log[slot]];
  }
  choices_.reserve(placement.replicated().size());
  links_.reserve(placement.slots() - placement.experts() + placement.replicated().size());
  for (const int expert : placement.replicated()) {
    if (counts[expert] > 0) add_choice(expert, counts[expert]);
  }
  index_by_rank();

  for (int rank = 0; rank < ranks(); ++rank) {
    fixed_[rank] = model::rank_load(placement, cost(), fixed_tokens_, rank);
    fixed_makespan_ = std::max(fixed_makespan_, cluster.time(rank, fixed_[rank]));
  }
}

void Problem::add_choice(int expert, Count tokens) {
  const int choice = static_cast<int>(choices_.size());
  const int begin = static_cast<int>(links_.size());
  int replica = 0;
  int last_rank = -1;
  for (const int slot : placement_.replicas().of(expert)) {
    fixed_tokens_[slot] = 0;
    const int rank = placement_.rank_of(slot);
    if (rank != last_rank) {
      links_.push_back({choice, rank, replica, 1});
    } else if (cost().b2 > cost().b) {
      ++links_.back().copies;
    }
    last_rank = rank;
    ++replica;
  }
  choices_.push_back({tokens, expert, begin, static_cast<int>(links_.size())});
}

void Problem::index_by_rank() {
  for (const Link& link : links_) ++rank_begin_[link.rank];
  std::partial_sum(rank_begin_.begin(), rank_begin_.end(), rank_begin_.begin());
  by_rank_.resize(links_.size());
  for (int link = static_cast<int>(links_.size()); link-- > 0;) {
    by_rank_[--rank_begin_[rank_of(link)]] = link;
  }
}

RankLoad Problem::rank_load(int rank, const Split& split) const {
  RankLoad load = fixed_[rank];
  for (const int link : links_of(rank)) load = load + load_of(link, split[link]);
  return load;
}

double Problem::makespan_of(const Split& split) const {
  double slowest = 0;
  for (int rank = 0; rank < ranks(); ++rank) {
    slowest = std::max(slowest, cluster_.time(rank, rank_load(rank, split)));
  }
  return slowest;
}

std::vector<int> Problem::heaviest_first() const {
  std::vector<int> order(choices_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return i - choices_[i].tokens * kMaxExperts; });
  return order;
}

Dispatch Problem::dispatch_of(const Split& split) const {
  Dispatch tokens = fixed_tokens_;
  for (int link = 0; link < std::ssize(links_); ++link) {
    const auto slots = placement_.replicas().of(choice_of(link).expert);
    int replica = links_[link].replica;
    std::int64_t left = split[link];
    for (int spare = links_[link].copies - 1; spare > 0 && left > cost().tile; --spare) {
      tokens[slots[replica++]] = cost().tile;
      left -= cost().tile;
    }
    tokens[slots[replica]] = left;
  }
  return tokens;
}

}  // namespace tempod::inline solver
