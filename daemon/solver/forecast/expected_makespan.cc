#include "daemon/solver/forecast/expected_makespan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/solver/forecast/descent.h"
#include "daemon/solver/forecast/makespan_sampler.h"
#include "daemon/solver/forecast/mean_batch.h"
#include "daemon/solver/forecast/mean_load.h"
#include "daemon/solver/forecast/plan.h"

namespace tempod::inline solver {
namespace {

constexpr DescentEffort kColdEffort{.sweeps = 4, .chains = 16};
constexpr DescentEffort kWarmEffort{.sweeps = 1, .chains = 2, .grid_points = 1, .stride = 2};
constexpr int kRefitsToRestart = 4;

// The soft maximum's temperature, 1 / k. If it is too high, the fit balances ranks that are never
// the slowest; if too low, it overfits the few batches that it has.
double temperature_us(const Placement& placement, const Cluster& cluster, const Rates& rates,
                      const Shares& shares) {
  constexpr double kPartOfMakespan = 1.0 / 70;
  constexpr double kPartOfDeviation = 0.4;
  constexpr double kLeastUs = 1e-9;
  const Cost& cost = cluster.cost;
  double variance = 0;
  for (int expert = 0; expert < placement.experts(); ++expert) {
    const double deviation = rates.deviation[expert];
    variance += deviation * deviation / placement.replicas().of(expert).size();
  }
  const double deviation_us = cost.marginal_token_us() * std::sqrt(variance / placement.ranks());
  const double makespan_us =
      std::ranges::max(mean_rank_times(placement, cluster, rates.mean, shares));
  const double speed = cluster.least_speed();
  return std::max({kPartOfMakespan * makespan_us + kPartOfDeviation * deviation_us / speed,
                   cost.b / speed / RankMoments::kMostBits, cost.token_slope_us() / speed,
                   kLeastUs});
}

// A second replica on the same rank only adds an activation, so the first takes its share.
Shares merged_within_ranks(const Placement& placement, Shares shares) {
  for (const int expert : placement.replicated()) {
    const auto held = placement.replicas().of(expert);
    for (std::size_t i = held.size() - 1; i > 0; --i) {
      if (placement.rank_of(held[i]) != placement.rank_of(held[i - 1])) continue;
      shares[held[i - 1]] += std::exchange(shares[held[i]], 0);
    }
  }
  return shares;
}

Cluster for_mean_batch(const Cluster& cluster, const Window& window) {
  return cluster.delta_sways_dispatch() ? cluster.for_batch(window.mean_picks()) : cluster;
}

}  // namespace

Shares fit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                    Simd simd) {
  Shares uniform = uniform_shares(placement.replicas(), placement.slots());
  if (placement.replicated().empty()) return uniform;
  const std::array starts{mean_batch_shares(Policy::kTempo, placement, cluster, window),
                          mean_batch_shares(Policy::kMetro, placement, cluster, window),
                          mean_batch_shares(Policy::kTokenLp, placement, cluster, window), uniform};
  const Rates rates(window, simd);
  const Cluster loaded = for_mean_batch(cluster, window);
  SoftMakespan soft(placement, loaded, rates,
                    1 / temperature_us(placement, loaded, rates, starts[0]), simd);
  Shares best;
  double best_us = 0;
  for (const Shares& start : starts) {
    soft.load(merged_within_ranks(placement, start));
    const double us = descend(soft, kColdEffort);
    if (best.empty() || us < best_us) {
      best = soft.shares();
      best_us = us;
    }
  }
  const MakespanSampler sampler(placement, cluster, window, simd);
  return sampler.mean_makespan(best) < sampler.mean_makespan(uniform) ? best : uniform;
}

Shares refit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                      const Shares& earlier, Simd simd) {
  if (placement.replicated().empty()) return earlier;
  const Rates rates(window, simd);
  const Cluster loaded = for_mean_batch(cluster, window);
  SoftMakespan soft(placement, loaded, rates, 1 / temperature_us(placement, loaded, rates, earlier),
                    simd);
  soft.load(merged_within_ranks(placement, earlier));
  const bool shifted = window.size() < window.history.size();
  const int phase =
      (window.history.recorded() / kRefreshBatches + epoch_of(placement.phy2log()) / 2) % 1024;
  DescentEffort effort = shifted ? kColdEffort : kWarmEffort;
  // The earlier table may be a poor local minimum by now, so a fresh start is tried at times. The
  // placement's hash spreads this work over refreshes, so that layers do not all do it at once.
  if (shifted || phase % kRefitsToRestart == 0) {
    const double earlier_us = soft.recompute();
    soft.load(merged_within_ranks(placement,
                                  mean_batch_shares(Policy::kTempo, placement, cluster, window)));
    if (earlier_us <= soft.recompute()) soft.load(merged_within_ranks(placement, earlier));
  }
  effort.phase = phase;
  descend(soft, effort);
  return soft.shares();
}

}  // namespace tempod::inline solver
