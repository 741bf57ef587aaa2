// The costs that a cluster's cost_error leaves possible. Nothing that is served may lose to the
// baseline under any of them, so it is timed at five points from one end of the band to the other.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "daemon/model/cluster.h"

namespace tempod::inline solver {

// From the cheapest tokens to the dearest. The cost as it was given is in the middle.
inline constexpr int kBandPoints = 5;
inline constexpr int kGivenCost = kBandPoints / 2;
using BandTimes = std::array<double, kBandPoints>;

// A loss this small cannot be told from none on a few batches.
inline constexpr double kToleratedLoss = 0.001;

inline Cluster with_tokens_costing(Cluster cluster, double factor) {
  cluster.cost.beta *= factor;
  cluster.cost.gamma *= factor;
  return cluster;
}

inline std::array<Cluster, kBandPoints> band_of(const Cluster& cluster) {
  std::array<Cluster, kBandPoints> band;
  for (int point = 0; point < kBandPoints; ++point) {
    const double power = static_cast<double>(point - kGivenCost) / kGivenCost;
    band[point] = with_tokens_costing(cluster, std::pow(cluster.cost_error, power));
  }
  return band;
}

inline BandTimes band_makespans(const Placement& placement, std::span<const Cluster> band,
                                const Dispatch& tokens) {
  BandTimes slowest{};
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    const RankLoad load = rank_load(placement, band[kGivenCost].cost, tokens, rank);
    for (int point = 0; point < kBandPoints; ++point) {
      slowest[point] = std::max(slowest[point], band[point].time(rank, load));
    }
  }
  return slowest;
}

inline void add_to(BandTimes& sums, const BandTimes& times, double kept = 1) {
  for (int point = 0; point < kBandPoints; ++point) sums[point] = kept * sums[point] + times[point];
}

inline BandTimes sum_of(std::span<const BandTimes> batches) {
  BandTimes sums{};
  for (const BandTimes& times : batches) add_to(sums, times);
  return sums;
}

inline bool loses_anywhere(const BandTimes& ours, const BandTimes& baseline) {
  for (int point = 0; point < kBandPoints; ++point) {
    if (ours[point] > baseline[point] * (1 + kToleratedLoss)) return true;
  }
  return false;
}

}  // namespace tempod::inline solver
