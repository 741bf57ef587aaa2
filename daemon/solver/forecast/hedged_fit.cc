#include "daemon/solver/forecast/hedged_fit.h"

#include <algorithm>

#include "daemon/solver/forecast/expected_makespan.h"

namespace tempod::inline solver {
namespace {

// With ranks on the baseline, the last table is fitted to little but tokens.
constexpr double kFactorForTokensAlone = 8;
// Factors closer than this give much the same table.
constexpr double kLeastStep = 1.15;
constexpr int kMostSteps = 4;

double mean_ratio(const BandTimes& ours, const BandTimes& baseline) {
  double sum = 0;
  for (int point = 0; point < kBandPoints; ++point) {
    sum += baseline[point] > 0 ? ours[point] / baseline[point] : 1;
  }
  return sum / kBandPoints;
}

}  // namespace

Shares as_routed(const Shares& table, const Shares& baseline, const Cluster& cluster) {
  Shares routed = table;
  for (std::size_t slot = 0; cluster.off_table > 0 && slot < routed.size(); ++slot) {
    routed[slot] += cluster.off_table * (baseline[slot] - table[slot]);
  }
  return routed;
}

HedgedTable fit_hedged(const Placement& placement, const Cluster& cluster, const Window& window,
                       const Shares& baseline) {
  if (cluster.cost_error == 1 && cluster.off_table == 0) {
    return {fit_expected(placement, cluster, window)};
  }
  const double most =
      std::max(cluster.cost_error, cluster.off_table > 0 ? kFactorForTokensAlone : 1);
  const int steps =
      std::clamp(static_cast<int>(std::log(most) / std::log(kLeastStep)), 1, kMostSteps);
  const MakespanSampler sampler(placement, cluster, window);
  const BandTimes baseline_us = sum_of(sampler.band_makespans(baseline));

  HedgedTable best{baseline, most};
  double best_ratio = 1;
  for (int step = 0; step <= steps; ++step) {
    const double factor = std::pow(most, static_cast<double>(step) / steps);
    Shares shares = fit_expected(placement, with_tokens_costing(cluster, factor), window);
    const BandTimes us = sum_of(sampler.band_makespans(as_routed(shares, baseline, cluster)));
    if (loses_anywhere(us, baseline_us)) continue;
    if (const double ratio = mean_ratio(us, baseline_us); ratio <= best_ratio) {
      best = {std::move(shares), factor};
      best_ratio = ratio;
    }
    const bool tokens_matter = us.back() > us[kGivenCost] * (1 + kToleratedLoss);
    if (!tokens_matter && cluster.off_table == 0) break;
  }
  return best;
}

}  // namespace tempod::inline solver
