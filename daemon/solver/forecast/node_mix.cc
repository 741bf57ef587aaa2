#include "daemon/solver/forecast/node_mix.h"

#include <algorithm>
#include <numeric>

namespace tempod::inline solver {
namespace {

int ranks_on(int node, const Placement& placement, const Cluster& cluster) {
  return std::min(cluster.ranks_per_node, placement.ranks() - node * cluster.ranks_per_node);
}

void normalise(std::vector<double>& parts) {
  const double total = std::accumulate(parts.begin(), parts.end(), 0.0);
  for (double& part : parts) part /= total;
}

// Takes the leading slots that have the first one's `key` off `slots`.
template <typename Key>
std::span<const int> take_run(std::span<const int>& slots, Key key) {
  const auto end = std::ranges::find_if(slots, [&](int s) { return key(s) != key(slots[0]); });
  const auto run = slots.first(end - slots.begin());
  slots = slots.subspan(run.size());
  return run;
}

void spread(double part, std::span<const int> slots, Shares& shares) {
  for (const int slot : slots) shares[slot] += part / slots.size();
}

}  // namespace

NodeMix::NodeMix(const Placement& placement, const Cluster& cluster, const History& history)
    : history_(history), overall_(cluster.nodes(placement.ranks())), parts_(overall_.size()) {
  constexpr double kTokensOfIdleRank = 1e-9;
  for (int node = 0; node < nodes(); ++node) {
    overall_[node] = kTokensOfIdleRank * ranks_on(node, placement, cluster);
    if (history.nodes() != nodes()) continue;
    const auto means = history.mean_from_node(node);
    overall_[node] += std::reduce(means.begin(), means.end());
  }
  normalise(overall_);
}

std::span<const double> NodeMix::of(int expert) {
  if (nodes() == 1 || history_.nodes() != nodes()) return overall_;
  // A rarely seen expert is taken to start where the others do.
  constexpr double kPriorTokens = 0.125;
  for (int node = 0; node < nodes(); ++node) {
    parts_[node] = history_.mean_from_node(node)[expert] + kPriorTokens * overall_[node];
  }
  normalise(parts_);
  return parts_;
}

Shares nearest_effect(const Placement& placement, const Cluster& cluster, const History& history) {
  const auto rank_of = [&](int slot) { return placement.rank_of(slot); };
  const auto node_of = [&](int slot) { return cluster.node_of(rank_of(slot)); };
  NodeMix mix(placement, cluster, history);
  Shares shares(placement.slots());
  for (int expert = 0; expert < placement.experts(); ++expert) {
    const auto held = placement.replicas().of(expert);
    double far = 1;  // from nodes with no replica
    const auto parts = held.size() > 1 ? mix.of(expert) : std::span<const double>();
    for (auto rest = held; !parts.empty() && !rest.empty();) {
      const auto on_node = take_run(rest, node_of);
      const int node = node_of(on_node[0]);
      int without = ranks_on(node, placement, cluster);
      const double per_rank = parts[node] / without;
      for (auto others = on_node; !others.empty(); --without) {
        spread(per_rank, take_run(others, rank_of), shares);
      }
      spread(per_rank * without, on_node, shares);
      far -= parts[node];
    }
    spread(std::max(far, 0.0), held, shares);
  }
  return shares;
}

}  // namespace tempod::inline solver
