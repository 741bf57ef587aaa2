#include "daemon/solver/forecast/chains.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace tempod::inline solver {
namespace {

constexpr std::size_t kMostLinks = 4;
constexpr float kLeastGainBits = 1e-3F;
constexpr float kMostSetbackBits = 20;

// Some of one slot's share goes to another replica.
struct Link {
  int from;
  int to;
  double from_share;  // before the move
  double to_share;
  double moved;
};

class Chains {
 public:
  explicit Chains(SoftMakespan& soft) : soft_(soft), placement_(soft.placement()) {}

  // The moves off a rank: each slot's to its expert's least blamed other replicas.
  std::vector<Link> links_off(int rank) const {
    constexpr std::size_t kTargets = 2;
    std::vector<Link> links;
    const int width = placement_.slots_per_rank();
    for (int slot = rank * width; slot < (rank + 1) * width; ++slot) {
      const double share = soft_.shares()[slot];
      if (share == 0) continue;
      const std::size_t first = links.size();
      for (const int other : placement_.replicas().of(placement_.phy2log()[slot])) {
        if (other / width == rank) continue;
        links.push_back({slot, other, share, soft_.shares()[other], share});
        if (links.size() - first <= kTargets) continue;
        links.erase(
            std::ranges::max_element(links.begin() + first, links.end(), {},
                                     [&](const Link& l) { return soft_.blame(l.to / width); }));
      }
      // A hot expert may be too much for its receiver, and half of it not.
      if (links.size() > first &&
          share * soft_.token_bits(placement_.phy2log()[slot], rank) > kMostSetbackBits) {
        Link half = links[first];
        half.moved /= 2;
        links.push_back(half);
      }
    }
    return links;
  }

  // The links that were kept; none if the chain was undone.
  std::span<const Link> follow(Link link) {
    const float goal = soft_.bits() - kLeastGainBits;
    taken_.clear();
    while (true) {
      soft_.lift(link.from, link.to);
      soft_.put_back(link.from_share - link.moved, link.to_share + link.moved);
      taken_.push_back(link);
      if (soft_.bits() < goal) return taken_;
      if (taken_.size() == kMostLinks || soft_.bits() > goal + kMostSetbackBits) break;
      const std::optional<Link> next = best_link_off(placement_.rank_of(link.to));
      if (!next) break;
      link = *next;
    }
    for (; !taken_.empty(); taken_.pop_back()) {
      soft_.lift(taken_.back().from, taken_.back().to);
      soft_.put_back(taken_.back().from_share, taken_.back().to_share);
    }
    return taken_;
  }

 private:
  std::optional<Link> best_link_off(int rank) {
    const auto expert_of = [&](const Link& link) { return placement_.phy2log()[link.from]; };
    std::optional<Link> best;
    float best_bits = 0;
    for (const Link& link : links_off(rank)) {
      if (std::ranges::count(taken_, expert_of(link), expert_of) > 0) continue;
      soft_.lift(link.from, link.to);
      const float bits = soft_.bits_with(link.from_share - link.moved, link.to_share + link.moved);
      if (!best || bits < best_bits) {
        best = link;
        best_bits = bits;
      }
    }
    return best;
  }

  SoftMakespan& soft_;
  const Placement& placement_;
  std::vector<Link> taken_;
};

}  // namespace

float follow_chains(SoftMakespan& soft, int chains, const std::function<void(int)>& changed) {
  const Placement& placement = soft.placement();
  std::vector<int> ranks(placement.ranks());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::sort(ranks, {}, [&](int rank) { return std::pair(-soft.blame(rank), rank); });
  float gained = 0;
  Chains search(soft);
  for (const int rank : ranks) {
    if (soft.blame(rank) < 0.5F / placement.ranks()) continue;
    for (const Link& first : search.links_off(rank)) {
      if (chains-- == 0) return gained;
      const float before = soft.bits();
      const auto kept = search.follow(first);
      if (kept.empty()) continue;
      gained += before - soft.bits();
      changed(rank);
      for (const Link& link : kept) changed(placement.rank_of(link.to));
      break;
    }
  }
  return gained;
}

}  // namespace tempod::inline solver
