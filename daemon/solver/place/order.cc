#include "daemon/solver/place/order.h"

#include <algorithm>
#include <array>

#include "daemon/model/cluster.h"
#include "daemon/solver/place/drift.h"
#include "daemon/solver/place/moves.h"
#include "daemon/solver/place/pair_search.h"

namespace tempod::inline solver {
namespace {

// A smaller gain is within the noise of the batches.
constexpr double kLeastGain = 0.002;
constexpr int kDrifts = 16;
// For each size. Small batches vary most, and are the quickest to draw.
constexpr int kJudgedTokens = 1 << 13;
constexpr int kLeastBatches = 128;
constexpr int kMostBatches = 1024;

class Judge {
 public:
  // `parts` is how many times add() will be called.
  Judge(const PlaceGoal& goal, const Placement& present, int parts)
      : goal_(goal), present_(present), parts_(parts), times_(goal.sizes.size()) {}

  void add(const LayerPicks& picks, const Placement& order) {
    std::vector<Count> counts(order.experts());
    auto times = times_.begin();
    for (const BatchSize& size : goal_.sizes) {
      const int wanted =
          std::clamp<int>(kJudgedTokens / goal_.tokens(size), kLeastBatches, kMostBatches);
      const int batches = (wanted + parts_ - 1) / parts_;
      const Cluster cluster{.cost = size.cost};
      for (int batch = 0; batch < batches; ++batch) {
        picks.at(size).draw(goal_, size, random_, counts);
        times->before_us += time_of(present_, cluster, counts) / batches / parts_;
        times->after_us += time_of(order, cluster, counts) / batches / parts_;
      }
      ++times;
    }
  }

  const std::vector<BeforeAndAfter>& times() const { return times_; }

 private:
  double time_of(const Placement& order, const Cluster& cluster, std::span<const Count> counts) {
    dispatch_.clear();
    for (const int expert : order.phy2log()) dispatch_.push_back(counts[expert]);
    return makespan(order, cluster, dispatch_);
  }

  const PlaceGoal& goal_;
  const Placement& present_;
  int parts_;
  std::vector<BeforeAndAfter> times_;
  Dispatch dispatch_;
  Random random_{0};
};

Placement fit(const LayerPicks& picks, const PlaceGoal& goal) {
  return search_order(PairCosts(picks, goal), goal);
}

std::vector<BeforeAndAfter> on_each_fold(std::span<const TokenIds> folds, const PlaceGoal& goal,
                                         const Placement& present) {
  Judge judge(goal, present, std::ssize(folds));
  for (const TokenIds& fold : folds) {
    judge.add({goal.slots, goal.top_k, fold},
              fit({goal.slots, goal.top_k, joined(folds, &fold)}, goal));
  }
  return judge.times();
}

std::vector<BeforeAndAfter> after_drift(std::span<const double> load, const PlaceGoal& goal,
                                        const Placement& present, const Placement& order) {
  Judge judge(goal, present, kDrifts);
  Random random{1};
  for (int drift = 0; drift < kDrifts; ++drift) {
    judge.add({drifted_fractions(load, random), goal.top_k}, order);
  }
  return judge.times();
}

double mean_gain(std::span<const BeforeAndAfter> sizes) {
  double sum = 0;
  for (const auto& [before_us, after_us] : sizes)
    sum += before_us > 0 ? 1 - after_us / before_us : 0;
  return sum / sizes.size();
}

}  // namespace

bool keeps_groups_whole(const Placement& placement, int groups) {
  const int span = placement.experts() / groups;
  const auto experts = placement.phy2log();
  for (int slot = 0; slot < placement.slots(); ++slot) {
    if (experts[slot] / span != experts[slot - slot % span] / span) return false;
  }
  return true;
}

LayerOrder order_experts(std::span<const double> load, const Folds& folds, const PlaceGoal& goal,
                         const Placement& present) {
  goal.validate_without_zones(static_cast<int>(load.size()));
  if (goal.slots != std::ssize(load) || present.slots() != goal.slots) {
    refuse("an order has as many slots as experts");
  }
  const std::span parts = folds.parts;
  const TokenIds all = joined(parts);
  const LayerPicks picks = picks_of(load, goal.top_k, parts.empty() ? nullptr : &all);
  LayerOrder result{fit(picks, goal)};
  if (goal.groups == 1) result.order = aligned(result.order, present);
  result.drifted = after_drift(load, goal, present, result.order);
  if (parts.empty()) {
    Judge judge(goal, present, 1);
    judge.add(picks, result.order);
    result.judged = judge.times();
  } else {
    result.judged = on_each_fold(parts, goal, present);
  }
  const double gain = parts.empty() ? std::min(mean_gain(result.judged), mean_gain(result.drifted))
                                    : mean_gain(result.judged);
  if (gain > kLeastGain || !keeps_groups_whole(present, goal.groups)) {
    if (folds.are_blocks) {
      const std::size_t half = parts.size() / 2;
      const std::array halves{joined(parts.first(half)), joined(parts.subspan(half))};
      result.judged = on_each_fold(halves, goal, present);
    }
    return result;
  }
  for (auto* sizes : {&result.judged, &result.drifted}) {
    for (BeforeAndAfter& times : *sizes) times.after_us = times.before_us;
  }
  result.order = present;
  result.is_kept = true;
  return result;
}

}  // namespace tempod::inline solver
