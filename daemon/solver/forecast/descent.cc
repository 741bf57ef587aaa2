#include "daemon/solver/forecast/descent.h"

#include <algorithm>
#include <cmath>

#include "daemon/solver/forecast/ejection_chains.h"

namespace tempod::inline solver {
namespace {

// A smaller share may still activate a slot, and takes next to nothing off the other.
constexpr double kLeastShare = 1.0 / 1024;
constexpr float kLeastBottleneckChance = 1e-3F;  // of the ranks that a move could relieve
constexpr float kLeastGainBits = 2e-4F;          // above the error of fast_log2
constexpr double kLeastSplitBits = 0.1;
constexpr double kStepBits = 0.3;        // the width of the parabola
constexpr double kLeastProgress = 2e-5;  // of the value; a sweep that gains less is the last

// The best split found so far of two replicas' joint share.
class LineSearch {
 public:
  LineSearch(SoftMakespan& soft, double share, double joint)
      : soft_(soft), joint_(joint), best_(share), best_bits_(soft.bits()) {}

  double best() const { return best_; }
  float best_bits() const { return best_bits_; }

  float attempt(double share) {
    if (share < kLeastShare) share = 0;
    if (share > joint_ - kLeastShare) share = joint_;
    if (share == best_) return best_bits_;
    const float bits = soft_.bits_with(share, joint_ - share);
    if (bits < best_bits_) {
      best_ = share;
      best_bits_ = bits;
    }
    return bits;
  }

  void refine(double step) {
    const double centre = best_;
    const float middle = best_bits_;
    const float below = attempt(centre - step);
    const float above = attempt(centre + step);
    const float curvature = below + above - 2 * middle;
    if (centre < step || centre + step > joint_) return;
    const double steps = curvature > 0 ? (below - above) / (2 * curvature) : below < above ? -3 : 3;
    if (std::abs(steps) > 0.05) attempt(centre + step * std::clamp(steps, -3.0, 3.0));
  }

 private:
  SoftMakespan& soft_;
  double joint_;
  double best_;
  float best_bits_;
};

class Descent {
 public:
  Descent(SoftMakespan& soft, DescentEffort effort)
      : soft_(soft),
        placement_(soft.placement()),
        effort_(effort),
        changed_at_(placement_.ranks()),
        visited_at_(placement_.experts(), -1) {}

  // Returns the bits gained.
  float sweep(int number) {
    // The golden ratio moves the grid to new places in each sweep.
    grid_offset_ = std::fmod(0.5 + 0.618034 * number, 1.0);
    gained_ = 0;
    const auto experts = placement_.replicated();
    for (std::size_t i = number % effort_.stride; i < experts.size(); i += effort_.stride) {
      visit(experts[i]);
    }
    return gained_;
  }

  void touch(int rank) { changed_at_[rank] = ++clock_; }

 private:
  float bottleneck_chance_of(int slot) const {
    return soft_.bottleneck_chance(placement_.rank_of(slot));
  }

  void visit(int expert) {
    const auto held = placement_.replicas().of(expert);
    since_ = visited_at_[expert];
    visited_at_[expert] = clock_;
    constexpr std::size_t kAllPairsUpTo = 5;
    if (held.size() <= kAllPairsUpTo) {
      for (std::size_t i = 1; i < held.size(); ++i) {
        for (std::size_t j = 0; j < i; ++j) move(expert, held[i], held[j]);
      }
      return;
    }
    // Too many pairs: each replica in use is paired with the next one in use, and with one on a
    // rank that is seldom the slowest.
    by_bottleneck_chance_.assign(held.begin(), held.end());
    std::ranges::sort(by_bottleneck_chance_, {},
                      [&](int slot) { return std::pair(-bottleneck_chance_of(slot), slot); });
    auto partner = by_bottleneck_chance_.rbegin();
    int previous = -1;
    for (const int slot : by_bottleneck_chance_) {
      if (soft_.shares()[slot] == 0) continue;
      if (previous >= 0) move(expert, previous, slot);
      move(expert, slot, *partner++);
      previous = slot;
    }
  }

  void move(int expert, int slot, int other) {
    const int rank = placement_.rank_of(slot);
    const int other_rank = placement_.rank_of(other);
    const double share = soft_.shares()[slot];
    const double joint = share + soft_.shares()[other];
    const float relievable = (share > 0 ? soft_.bottleneck_chance(rank) : 0) +
                             (share < joint ? soft_.bottleneck_chance(other_rank) : 0);
    if (rank == other_rank || relievable < kLeastBottleneckChance) return;
    if (std::max(changed_at_[rank], changed_at_[other_rank]) <= since_) return;

    soft_.begin_move(slot, other);
    LineSearch search(soft_, share, joint);
    const float before = search.best_bits();
    search.attempt(0);
    search.attempt(joint);
    const double bits = joint * soft_.token_bits(expert, rank);
    if (bits > kLeastSplitBits) {
      const int points = static_cast<int>(std::min<double>(bits + 1, effort_.grid_points));
      for (int point = 0; point < points; ++point) {
        search.attempt(joint * (point + grid_offset_) / points);
      }
      search.refine(joint * std::min(kStepBits / bits, 0.2));
    }
    const float gain = before - search.best_bits();
    if (gain < kLeastGainBits) return;
    soft_.commit_move(search.best(), joint - search.best());
    gained_ += gain;
    changed_at_[rank] = changed_at_[other_rank] = ++clock_;
  }

  SoftMakespan& soft_;
  const Placement& placement_;
  DescentEffort effort_;
  int clock_ = 0;                // moves made
  std::vector<int> changed_at_;  // [ranks]
  std::vector<int> visited_at_;  // [experts]
  int since_ = 0;                // when the present expert was last visited
  std::vector<int> by_bottleneck_chance_;
  double grid_offset_ = 0;
  float gained_ = 0;
};

}  // namespace

double descend(SoftMakespan& soft, DescentEffort effort) {
  const int chains = effort.chains * std::max(soft.placement().ranks(), 32) / 32;
  Descent descent(soft, effort);
  double value = soft.recompute();
  for (int sweep = 0; sweep < effort.sweeps; ++sweep) {
    const float gained = descent.sweep(effort.phase + sweep);
    if (gained > 0) value = soft.recompute();
    const float by_chains = follow_chains(soft, chains, [&](int rank) { descent.touch(rank); });
    if (by_chains > 0) value = soft.recompute();
    if (gained + by_chains <= kLeastProgress * value * soft.sharpness()) break;
  }
  return value;
}

}  // namespace tempod::inline solver
