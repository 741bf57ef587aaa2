// Seeded random batches, and their optimum by trying every dispatch.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/solver/batch/solve.h"
#include "daemon/solver/math/random.h"

namespace tempod {

inline constexpr std::array kBatchPolicies{Policy::kUniform, Policy::kStatic,    Policy::kTokenLp,
                                           Policy::kMetro,   Policy::kTempoFast, Policy::kTempo};

struct Batch {
  Placement placement;
  Cluster cluster;
  std::vector<Count> counts;

  Answer solve(Policy policy) const { return solve_batch(policy, placement, cluster, counts); }
  bool is_dispatch(const Dispatch& tokens) const;
};

// Spare slots hold any expert or none, so replicas may share a rank.
Placement random_placement(Random& random, int ranks, int slots_per_rank, int experts);
Placement full_replication(int ranks, int experts);
// Any constant may be zero, b2 may exceed b, and speeds may differ.
Cluster random_cluster(Random& random, int ranks, int largest_tile);
std::vector<Count> random_counts(Random& random, int experts, Count most);

// Small enough for brute force.
Batch small_batch(int seed);
double brute_force_optimum(const Batch& batch);

}  // namespace tempod
