#include "daemon/solver/forecast/expected.h"

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/solver/forecast/descent.h"
#include "daemon/solver/forecast/mean_batch.h"
#include "daemon/solver/forecast/mean_load.h"
#include "daemon/solver/forecast/plan.h"
#include "daemon/solver/forecast/sampler.h"

namespace tempod::inline solver {
namespace {

constexpr Effort kColdEffort{.sweeps = 4, .chains = 16};
constexpr Effort kWarmEffort{.sweeps = 1, .chains = 2, .grid_points = 1, .stride = 2};
constexpr int kRefitsToRestart = 4;

// The time that makes one bit of difference to the soft makespan. Too wide, and it balances ranks
// that are never the slowest; too narrow, and it fits the few batches that it has.
double softness_us(const Placement& placement, const Cluster& cluster, const Rates& rates,
                   const Shares& shares) {
  constexpr double kPartOfMakespan = 1.0 / 70;
  constexpr double kPartOfSwing = 0.4;
  constexpr double kLeastUs = 1e-9;
  const Cost& cost = cluster.cost;
  double variance = 0;
  for (int expert = 0; expert < placement.experts(); ++expert) {
    const double swing = rates.swing[expert];
    variance += swing * swing / placement.replicas().of(expert).size();
  }
  const double swing_us = token_us(cost) * std::sqrt(variance / placement.ranks());
  const double makespan_us =
      std::ranges::max(mean_rank_times(placement, cluster, rates.mean, shares));
  const double speed = cluster.speeds.empty() ? 1 : std::ranges::min(cluster.speeds);
  return std::max({kPartOfMakespan * makespan_us + kPartOfSwing * swing_us / speed,
                   cost.b / speed / RankMoments::kMostBits, std::max(cost.beta, cost.gamma) / speed,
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

}  // namespace

Shares fit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                    Simd simd) {
  Shares uniform = uniform_shares(placement.replicas(), placement.slots());
  if (placement.replicated().empty()) return uniform;
  const std::array starts{mean_batch_shares(Policy::kTempo, placement, cluster, window),
                          mean_batch_shares(Policy::kMetro, placement, cluster, window),
                          mean_batch_shares(Policy::kTokenLp, placement, cluster, window), uniform};
  const Rates rates(window, simd);
  SoftMakespan soft(placement, cluster, rates,
                    1 / softness_us(placement, cluster, rates, starts[0]), simd);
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
  const Sampler sampler(placement, cluster, window, simd);
  return sampler.mean_makespan(best) < sampler.mean_makespan(uniform) ? best : uniform;
}

Shares refit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                      const Shares& earlier, Simd simd) {
  if (placement.replicated().empty()) return earlier;
  const Rates rates(window, simd);
  SoftMakespan soft(placement, cluster, rates, 1 / softness_us(placement, cluster, rates, earlier),
                    simd);
  soft.load(merged_within_ranks(placement, earlier));
  const bool shifted = window.size() < window.history.size();
  const int phase =
      (window.history.recorded() / kRefreshBatches + epoch_of(placement.phy2log()) / 2) % 1024;
  Effort effort = shifted ? kColdEffort : kWarmEffort;
  // The earlier table may have become a trap that small moves do not leave. The placement's hash
  // keeps a model's layers from all paying for this check in the same refresh.
  if (shifted || phase % kRefitsToRestart == 0) {
    const double earlier_us = soft.settle();
    soft.load(merged_within_ranks(placement,
                                  mean_batch_shares(Policy::kTempo, placement, cluster, window)));
    if (earlier_us <= soft.settle()) soft.load(merged_within_ranks(placement, earlier));
  }
  effort.phase = phase;
  descend(soft, effort);
  return soft.shares();
}

}  // namespace tempod::inline solver
