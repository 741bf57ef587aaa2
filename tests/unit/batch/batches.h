// Seeded random batches, and their optimum by trying every dispatch.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "daemon/solver/batch/solve.h"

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

// The sequence of std::mt19937_64 is fixed by the standard; those of its distributions are not.
class Dice {
 public:
  explicit Dice(int seed) : engine_(seed) {}

  std::int64_t roll(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(int times) { return roll(1, times) == 1; }

 private:
  std::mt19937_64 engine_;
};

// Spare slots hold any expert or none, so replicas may share a rank.
Placement random_placement(Dice& dice, int ranks, int slots_per_rank, int experts);
Placement full_replication(int ranks, int experts);
// Any constant may be zero, b2 may exceed b, and speeds may differ.
Cluster random_cluster(Dice& dice, int ranks, std::int64_t largest_tile);
std::vector<Count> random_counts(Dice& dice, int experts, Count most);

// Small enough for brute force.
Batch small_batch(int seed);
double brute_force_optimum(const Batch& batch);

}  // namespace tempod
