// A table's expected makespan on recorded batches, when every token draws its replica on its own.
//
// Each batch is dispatched 16 times, a draw to a vector lane, by binomial draws down each
// expert's replicas. The random numbers are stratified and depend on the batch's number and the
// slot alone, so two tables meet the same luck and their difference is sharper than either figure.
// A batch costs O(ranks + slots of replicated experts) for each table.
#pragma once

#include <vector>

#include "daemon/model/cluster.h"
#include "daemon/solver/forecast/window.h"
#include "daemon/solver/math/simd.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

class Sampler {
 public:
  Sampler(const Placement& placement, const Cluster& cluster, const Window& window,
          Simd simd = best_simd());

  // [batches], in microseconds.
  std::vector<double> makespans(const Shares& shares) const;
  double mean_makespan(const Shares& shares) const;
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
