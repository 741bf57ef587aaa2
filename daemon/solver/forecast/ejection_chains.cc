#include "daemon/solver/forecast/ejection_chains.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace tempod::inline solver {
namespace {

constexpr std::size_t kMostMoves = 4;
constexpr float kLeastGainBits = 1e-3F;
constexpr float kMostLossBits = 20;

// Some of one slot's share goes to another replica.
struct ShareMove {
  int from;
  int to;
  double from_share;  // before the move
  double to_share;
  double moved;
};

class Chains {
 public:
  explicit Chains(SoftMakespan& soft) : soft_(soft), placement_(soft.placement()) {}

  // The moves off a rank: from each slot, to the two other replicas whose ranks are least likely to
  // be the slowest.
  std::vector<ShareMove> moves_off(int rank) const {
    constexpr std::size_t kTargets = 2;
    std::vector<ShareMove> moves;
    const int width = placement_.slots_per_rank();
    for (int slot = rank * width; slot < (rank + 1) * width; ++slot) {
      const double share = soft_.shares()[slot];
      if (share == 0) continue;
      const std::size_t first = moves.size();
      for (const int other : placement_.replicas().of(placement_.phy2log()[slot])) {
        if (other / width == rank) continue;
        moves.push_back({slot, other, share, soft_.shares()[other], share});
        if (moves.size() - first <= kTargets) continue;
        moves.erase(std::ranges::max_element(
            moves.begin() + first, moves.end(), {},
            [&](const ShareMove& l) { return soft_.bottleneck_chance(l.to / width); }));
      }
      // A hot expert may be too much for its receiver, and half of it not.
      if (moves.size() > first &&
          share * soft_.token_bits(placement_.phy2log()[slot], rank) > kMostLossBits) {
        ShareMove half = moves[first];
        half.moved /= 2;
        moves.push_back(half);
      }
    }
    return moves;
  }

  // Returns the chain's moves; none if it was undone.
  std::span<const ShareMove> follow(ShareMove move) {
    const float goal = soft_.bits() - kLeastGainBits;
    taken_.clear();
    while (true) {
      soft_.begin_move(move.from, move.to);
      soft_.commit_move(move.from_share - move.moved, move.to_share + move.moved);
      taken_.push_back(move);
      if (soft_.bits() < goal) return taken_;
      if (taken_.size() == kMostMoves || soft_.bits() > goal + kMostLossBits) break;
      const std::optional<ShareMove> next = best_move_off(placement_.rank_of(move.to));
      if (!next) break;
      move = *next;
    }
    for (; !taken_.empty(); taken_.pop_back()) {
      soft_.begin_move(taken_.back().from, taken_.back().to);
      soft_.commit_move(taken_.back().from_share, taken_.back().to_share);
    }
    return taken_;
  }

 private:
  std::optional<ShareMove> best_move_off(int rank) {
    const auto expert_of = [&](const ShareMove& move) { return placement_.phy2log()[move.from]; };
    std::optional<ShareMove> best;
    float best_bits = 0;
    for (const ShareMove& move : moves_off(rank)) {
      if (std::ranges::count(taken_, expert_of(move), expert_of) > 0) continue;
      soft_.begin_move(move.from, move.to);
      const float bits = soft_.bits_with(move.from_share - move.moved, move.to_share + move.moved);
      if (!best || bits < best_bits) {
        best = move;
        best_bits = bits;
      }
    }
    return best;
  }

  SoftMakespan& soft_;
  const Placement& placement_;
  std::vector<ShareMove> taken_;
};

}  // namespace

float follow_chains(SoftMakespan& soft, int chains, const std::function<void(int)>& changed) {
  const Placement& placement = soft.placement();
  std::vector<int> ranks(placement.ranks());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::sort(ranks, {},
                    [&](int rank) { return std::pair(-soft.bottleneck_chance(rank), rank); });
  float gained = 0;
  Chains search(soft);
  for (const int rank : ranks) {
    if (soft.bottleneck_chance(rank) < 0.5F / placement.ranks()) continue;
    for (const ShareMove& first : search.moves_off(rank)) {
      if (chains-- == 0) return gained;
      const float before = soft.bits();
      const auto kept = search.follow(first);
      if (kept.empty()) continue;
      gained += before - soft.bits();
      changed(rank);
      for (const ShareMove& move : kept) changed(placement.rank_of(move.to));
      break;
    }
  }
  return gained;
}

}  // namespace tempod::inline solver
