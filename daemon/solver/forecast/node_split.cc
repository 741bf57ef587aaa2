#include "daemon/solver/forecast/node_split.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/solver/forecast/mean_load.h"
#include "daemon/solver/forecast/node_mix.h"

namespace tempod::inline solver {
namespace {

// What a split does to one rank's tokens in a step, against all nodes using the group's shares.
struct TokenChange {
  double drift = 0;      // the change in the mean
  double deviation = 0;  // the added deviation, if all its slots vary together
  double noise = 0;      // the variance that the random source of each token accounts for
};

class NodeSplitter {
 public:
  NodeSplitter(const Placement& placement, const Cluster& cluster, const History& history,
               const Shares& shares)
      : placement_(placement),
        cluster_(cluster),
        history_(history),
        shares_(shares),
        mix_(placement, cluster, history),
        means_(mean_counts(Window::all(history))),
        tolerance_(mean_rank_times(placement, cluster, means_, shares)) {
    // A rank's time may vary by a small fraction of the makespan, and by some of its own slack.
    constexpr double kPartOfMakespan = 0.005;
    constexpr double kPartOfSlack = 0.2;
    const double slowest = std::ranges::max(tolerance_);
    for (int rank = 0; rank < placement.ranks(); ++rank) {
      const double us = kPartOfMakespan * slowest + kPartOfSlack * (slowest - tolerance_[rank]);
      tolerance_[rank] =
          us * cluster.speed(rank) / std::max(cluster.cost.marginal_token_us(), 1e-12);
    }
    std::ranges::copy_if(placement.replicated(), std::back_inserter(experts_),
                         [&](int expert) { return spans_nodes(expert); });
  }

  std::vector<Shares> split() {
    if (experts_.empty()) return {};
    std::vector<Shares> by_node(mix_.nodes(), shares_);
    for (const int expert : experts_) keep_local(expert, by_node);
    const std::vector<TokenChange> ranks = token_changes(by_node);
    for (const int expert : experts_) {
      const auto held = placement_.replicas().of(expert);
      double kept = 1;
      for (const int slot : held) {
        const int rank = placement_.rank_of(slot);
        if (shares_[slot] == 0 || ranks[rank].deviation <= tolerance_[rank]) continue;
        kept = std::min(kept, tolerance_[rank] / ranks[rank].deviation);
      }
      for (Shares& own : by_node) {
        for (const int slot : held) own[slot] = kept * own[slot] + (1 - kept) * shares_[slot];
      }
    }
    return by_node;
  }

  // The limits are looser than those of a new split, so that noise alone does not replace the old.
  bool still_serves(const std::vector<Shares>& old, const std::vector<Shares>& fresh) {
    constexpr double kLocalityWorthSending = 0.1;
    if (old.size() != fresh.size()) return false;
    const std::vector<TokenChange> ranks = token_changes(old);
    for (int rank = 0; rank < placement_.ranks(); ++rank) {
      const double limit = 2 * tolerance_[rank] + std::sqrt(ranks[rank].noise);
      if (std::max(std::abs(ranks[rank].drift), ranks[rank].deviation) > limit) return false;
    }
    return local_tokens(old) >= (1 - kLocalityWorthSending) * local_tokens(fresh);
  }

 private:
  int node_of(int slot) const { return cluster_.node_of(placement_.rank_of(slot)); }

  bool spans_nodes(int expert) const {
    int node = -1;
    for (const int slot : placement_.replicas().of(expert)) {
      if (shares_[slot] == 0) continue;
      if (node >= 0 && node != node_of(slot)) return true;
      node = node_of(slot);
    }
    return false;
  }

  void keep_local(int expert, std::vector<Shares>& by_node) {
    const auto held = placement_.replicas().of(expert);
    const auto sent = mix_.of(expert);
    std::vector<double> served(sent.size());
    for (const int slot : held) served[node_of(slot)] += shares_[slot];
    const auto room = [&](int node) { return std::max(served[node] - sent[node], 0.0); };
    double all_room = 0;
    for (int node = 0; node < mix_.nodes(); ++node) all_room += room(node);
    for (int node = 0; node < mix_.nodes(); ++node) {
      const double stays = all_room > 0 ? std::min(served[node] / sent[node], 1.0) : 1;
      if (stays == 1 && served[node] == 0) continue;
      for (const int slot : held) {
        if (shares_[slot] == 0) continue;
        const int home = node_of(slot);
        double to_home = home == node ? stays : 0;
        if (home != node && stays < 1) to_home = (1 - stays) * room(home) / all_room;
        by_node[node][slot] = to_home * shares_[slot] / served[home];
      }
    }
  }

  // The nodes' excess variance, as a multiple of the variance that random sources would give.
  double excess_variance(int expert, std::span<const double> sent) const {
    constexpr double kErrorOfEstimate = 0.6;
    if (history_.nodes() != mix_.nodes()) return 0;
    const double random =
        means_[expert] * (1 - std::inner_product(sent.begin(), sent.end(), sent.begin(), 0.0));
    return std::max(
        history_.node_excess_variance()[expert] / std::max(random, 1e-6) - kErrorOfEstimate, 0.0);
  }

  std::vector<TokenChange> token_changes(const std::vector<Shares>& by_node) {
    std::vector<TokenChange> ranks(placement_.ranks());
    for (const int expert : experts_) {
      const auto sent = mix_.of(expert);
      const double excess = excess_variance(expert, sent);
      for (const int slot : placement_.replicas().of(expert)) {
        TokenChange& rank = ranks[placement_.rank_of(slot)];
        double variance = 0;
        for (int node = 0; node < mix_.nodes(); ++node) {
          const double change = by_node[node][slot] - shares_[slot];
          rank.drift += means_[expert] * sent[node] * change;
          variance += means_[expert] * sent[node] * change * change;
        }
        rank.noise += variance;
        rank.deviation += std::sqrt(excess * variance);
      }
    }
    return ranks;
  }

  double local_tokens(const std::vector<Shares>& by_node) {
    double tokens = 0;
    for (const int expert : experts_) {
      const auto sent = mix_.of(expert);
      for (const int slot : placement_.replicas().of(expert)) {
        tokens += means_[expert] * sent[node_of(slot)] * by_node[node_of(slot)][slot];
      }
    }
    return tokens;
  }

  const Placement& placement_;
  const Cluster& cluster_;
  const History& history_;
  const Shares& shares_;
  NodeMix mix_;
  std::vector<float> means_;       // [experts]
  std::vector<double> tolerance_;  // [ranks], in tokens
  std::vector<int> experts_;       // those served on more than one node
};

}  // namespace

std::vector<Shares> split_by_node(const Placement& placement, const Cluster& cluster,
                                  const History& history, const Shares& shares,
                                  const std::vector<Shares>* in_force) {
  if (cluster.nodes(placement.ranks()) == 1) return {};
  NodeSplitter splitter(placement, cluster, history, shares);
  std::vector<Shares> fresh = splitter.split();
  if (in_force != nullptr && splitter.still_serves(*in_force, fresh)) return *in_force;
  return fresh;
}

}  // namespace tempod::inline solver
