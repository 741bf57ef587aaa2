#include "daemon/solver/place/pair_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/solver/math/fast_math.h"
#include "daemon/solver/math/simd.h"

namespace tempod::inline solver {
namespace {

constexpr int kRounds = 32;
constexpr double kProposalsPerSlot = 3000;
// Of the typical cost of a random swap.
constexpr double kStartTemperature = 0.1;
constexpr double kCooling = 0.1;
constexpr int kGroupPasses = 4;

class PairSearch {
 public:
  // Replicas stay where they are, and cost nothing.
  PairSearch(const PairCosts& costs, const Placement& start)
      : costs_(costs),
        ranks_(start.ranks()),
        experts_(start.phy2log().begin(), start.phy2log().end()),
        on_rank_(static_cast<std::size_t>(ranks_) * costs.experts) {
    for (int slot = 0; slot < start.slots(); ++slot) {
      rank_of_.push_back(start.rank_of(slot));
      if (start.replicas().of(experts_[slot]).size() > 1) continue;
      movable_.push_back(slot);
      const float* const added = pairs_of(experts_[slot]);
      float* const row = row_of(slot);
      for (int other = 0; other < costs.experts; ++other) row[other] += added[other];
    }
  }

  // From now on a rank's mean loads cost by their distance from the present ones, and not from 0.
  void hold_means() {
    for (const std::vector<float>& mean : costs_.means) {
      std::vector<float> loads(ranks_);
      for (const int slot : movable_) loads[rank_of_[slot]] += mean[experts_[slot]];
      auto cell = on_rank_.begin();
      for (const float load : loads) {
        for (const float own : mean) *cell++ -= load * own;
      }
    }
  }

  // Swaps stay within runs of `span` slots.
  void anneal(int span, double effort) {
    std::vector<std::span<const int>> partners;  // [movable]
    for (const int slot : movable_) {
      const auto first = std::ranges::lower_bound(movable_, slot / span * span);
      partners.emplace_back(first, std::ranges::lower_bound(movable_, (slot / span + 1) * span));
    }
    const int proposals = effort * kProposalsPerSlot * movable_.size() / kRounds;
    const auto propose = [&] {
      const int at = random_.below(movable_.size());
      return std::pair(movable_[at], random_.pick(partners[at]));
    };
    // The first rounds take only gains, so that the temperature is measured on a good layout.
    constexpr int kQuenches = 2;
    double start = 0;
    for (int round = -kQuenches; round <= kRounds; ++round) {
      const float temperature =
          round < 0 || round == kRounds ? 0 : start * std::pow(kCooling, 1.0 * round / kRounds);
      double sum = 0;
      vectorised(best_simd(), [&] {
        for (int done = 0; done < proposals; ++done) {
          const auto [first, second] = propose();
          if (rank_of_[first] == rank_of_[second]) continue;
          const float rise = rise_of(first, second);
          if (round == -1) sum += std::sqrt(std::abs(rise));
          if (accepts(rise, temperature)) swap(first, second);
        }
      });
      if (round == -1) start = kStartTemperature * std::pow(sum / std::max(proposals, 1), 2);
    }
  }

  // Swaps whole runs of `span` slots, where that gains.
  void swap_groups(int span) {
    const int slots = static_cast<int>(experts_.size());
    for (int first = 0; first < slots; first += span) {
      for (int second = first + span; second < slots; second += span) {
        if (swap_runs(first, second, span) >= 0) swap_runs(first, second, span);
      }
    }
  }

  Placement placement() const { return {ranks_, costs_.experts, experts_}; }

 private:
  const float* pairs_of(std::size_t expert) const { return &costs_.total[expert * costs_.experts]; }
  float* row_of(int slot) {
    return &on_rank_[static_cast<std::size_t>(rank_of_[slot]) * costs_.experts];
  }

  // The slots are on different ranks.
  float rise_of(int first, int second) {
    const int one = experts_[first];
    const int other = experts_[second];
    return row_of(second)[one] - row_of(first)[one] + row_of(first)[other] - row_of(second)[other] -
           2 * pairs_of(one)[other];
  }

  bool accepts(float rise, float temperature) {
    constexpr float kHopeless = 12;
    return rise < 0 || (rise < kHopeless * temperature &&
                        random_.uniform() < fast_exp2(-kLog2E * rise / temperature));
  }

  void swap(int first, int second) {
    const float* const leaving = pairs_of(experts_[first]);
    const float* const coming = pairs_of(experts_[second]);
    float* const row = row_of(first);
    float* const other_row = row_of(second);
    std::swap(experts_[first], experts_[second]);
    if (row == other_row) return;
    const int experts = costs_.experts;
#pragma omp simd
    for (int expert = 0; expert < experts; ++expert) {
      const float change = coming[expert] - leaving[expert];
      row[expert] += change;
      other_row[expert] -= change;
    }
  }

  // Returns the rise. A second call undoes it.
  double swap_runs(int first, int second, int span) {
    double rise = 0;
    for (int at = 0; at < span; ++at) {
      if (rank_of_[first + at] != rank_of_[second + at]) rise += rise_of(first + at, second + at);
      swap(first + at, second + at);
    }
    // Rounding must not pass for a gain.
    constexpr double kLeastGain = 1e-5;
    return rise + kLeastGain;
  }

  const PairCosts& costs_;
  int ranks_;
  std::vector<std::int32_t> experts_;  // [slots]
  std::vector<int> rank_of_;           // [slots]
  std::vector<int> movable_;           // slots, ascending
  std::vector<float> on_rank_;         // [ranks][experts]
  Random random_{0};
};

}  // namespace

Placement search_order(const PairCosts& costs, const PlaceGoal& goal) {
  std::vector<std::int32_t> in_order(costs.experts);
  std::iota(in_order.begin(), in_order.end(), 0);
  PairSearch search(costs, {goal.ranks, costs.experts, std::move(in_order)});
  const int span = costs.experts / goal.groups;
  if (goal.groups == 1 || span == 1) {
    search.anneal(costs.experts, goal.effort);
  } else {
    for (int pass = 0; pass < kGroupPasses; ++pass) search.swap_groups(span);
    search.anneal(span, goal.effort);
  }
  return search.placement();
}

Placement separate_pairs(const PairCosts& costs, const PlaceGoal& goal, const Placement& start,
                         MeanLoads loads) {
  PairSearch search(costs, start);
  if (loads == MeanLoads::kHeld) search.hold_means();
  search.anneal(start.slots() / goal.zones(), goal.effort);
  return search.placement();
}

}  // namespace tempod::inline solver
