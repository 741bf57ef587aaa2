#include "daemon/solver/batch/flow.h"

#include <algorithm>

namespace tempod::inline solver {

Flow::Flow(const Problem& problem)
    : problem_(problem),
      arcs_(problem.links().size()),
      nodes_(problem.ranks()),
      choice_seen_(problem.choices().size()),
      queue_(problem.ranks()),
      touched_(problem.ranks()) {}

Split Flow::amounts() const {
  Split split(arcs_.size());
  std::ranges::transform(arcs_, split.begin(), &Arc::amount);
  return split;
}

bool Flow::drain(int rank) {
  while (room(rank) < 0) {
    if (!search(rank)) return false;
  }
  return true;
}

// Breadth first from `source`, until it is drained or a path is used up. False if no room is left
// within reach.
bool Flow::search(int source) {
  nodes_[source].seen = ++searches_;
  queue_[0] = source;
  reached_ = 1;
  const std::int64_t before = load(source);
  for (int head = 0; head < reached_; ++head) {
    const auto links = problem_.links_of(queue_[head]);
    work_ += std::ssize(links);
    for (const int from : links) {
      if (arcs_[from].amount > arcs_[from].low && !reach_through(from, source)) return true;
    }
  }
  return load(source) < before;
}

// Visits the ranks that could take over from the link `from`. False if the search should end.
bool Flow::reach_through(int from, int source) {
  std::int64_t& seen = choice_seen_[problem_.links()[from].choice];
  if (seen == searches_) return true;
  seen = searches_;
  const Choice& choice = problem_.choice_of(from);
  work_ += choice.end - choice.begin;
  for (int to = choice.begin; to < choice.end; ++to) {
    const int rank = problem_.rank_of(to);
    Node& node = nodes_[rank];
    if (node.seen == searches_ || arcs_[to].amount >= arcs_[to].high) continue;
    node.seen = searches_;
    node.from = from;
    node.to = to;
    queue_[reached_++] = rank;
    if (room(rank) > 0 && !augment(source, rank)) return false;
  }
  return true;
}

// True if the sink's room was the only limit, so that the search tree still holds.
bool Flow::augment(int source, int sink) {
  std::int64_t limit = -room(source);
  for (int rank = sink; rank != source; rank = problem_.rank_of(nodes_[rank].from)) {
    const Arc& from = arcs_[nodes_[rank].from];
    const Arc& to = arcs_[nodes_[rank].to];
    limit = std::min({limit, from.amount - from.low, to.high - to.amount});
    ++work_;
  }
  const std::int64_t amount = std::min(limit, room(sink));
  for (int rank = sink; rank != source; rank = problem_.rank_of(nodes_[rank].from)) {
    arcs_[nodes_[rank].from].amount -= amount;
    arcs_[nodes_[rank].to].amount += amount;
    touched_.push(rank);
  }
  touched_.push(source);
  nodes_[source].load -= amount;
  nodes_[sink].load += amount;
  return amount < limit;
}

}  // namespace tempod::inline solver
