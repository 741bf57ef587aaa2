// Estimates a table's expected makespan on recorded batches by Monte Carlo, when every token draws
// its replica independently.
//
// Each batch is dispatched 16 times, one in each vector lane, by a binomial draw for each replica.
// The random numbers are stratified, and depend only on the batch's number and the slot. So two
// tables see common random numbers, and their difference has less noise than either estimate. A
// batch costs O(ranks + slots of replicated experts) for each table.
#pragma once

#include <vector>

#include "daemon/solver/forecast/cost_band.h"
#include "daemon/solver/forecast/window.h"
#include "daemon/solver/math/simd.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

class MakespanSampler {
 public:
  MakespanSampler(const Placement& placement, const Cluster& cluster, const Window& window,
                  Simd simd = best_simd());

  // [batches], in microseconds.
  std::vector<double> makespans(const Shares& shares) const;
  double mean_makespan(const Shares& shares) const;
  // [batches]: the same at each point of the cost's band.
  std::vector<BandTimes> band_makespans(const Shares& shares) const;
  // [ranks]: each one's own time, on average over the batches.
  std::vector<double> mean_rank_times(const Shares& shares) const;

 private:
  // Calls `visit` with each batch's number and its ranks' draws.
  template <typename Visit>
  void dispatch_each(const Shares& shares, Visit visit) const;

  const Placement& placement_;
  const Cluster& cluster_;
  Window window_;
  Simd simd_;
  // [batches][ranks]: what the experts with one slot add to a rank.
  std::vector<float> fixed_memory_us_;
  std::vector<float> fixed_tokens_;
};

}  // namespace tempod::inline solver
