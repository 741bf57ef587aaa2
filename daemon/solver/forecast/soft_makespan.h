// A smooth surrogate for a table's expected makespan: a log-sum-exp over the ranks, cheap to update
// when share moves between two replicas.
//
//     mean over past batches of  log2( sum over ranks and cost lines of E[2^(k·time)] ) / k
//
// Under the Poisson model of Rates it is about an upper bound, for any k. Every rank adds a little,
// so there is still a gradient where several ranks tie for the slowest. Loading a table costs
// O(slots of replicated experts × batches), and trying a move O(batches).
#pragma once

#include <vector>

#include "daemon/model/cluster.h"
#include "daemon/solver/forecast/rates.h"
#include "daemon/solver/math/rank_moments.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

class SoftMakespan {
 public:
  // `sharpness` is k, in bits per microsecond.
  SoftMakespan(const Placement& placement, const Cluster& cluster, const Rates& rates,
               double sharpness, Simd simd);

  void load(const Shares& shares);
  const Shares& shares() const { return shares_; }
  const Placement& placement() const { return placement_; }

  // The value in microseconds. It also clears the rounding errors that moves leave.
  double recompute();
  // k times the value, less a constant that holds until the next recompute().
  float bits() const;
  double sharpness() const { return sharpness_; }
  // About the probability that a rank is the slowest: its softmax weight.
  float bottleneck_chance(int rank) const { return bottleneck_chance_[rank]; }
  // About how many bits a rank's time grows by if it takes all of an expert's tokens, its first
  // tile aside. Where this is small, splitting the expert cannot pay.
  float token_bits(int expert, int rank) const;

  // Starts a move between two replicas of an expert, on different ranks. `bits_with` then gives
  // `bits` for any new shares, and `commit_move` applies them. A move may be abandoned.
  void begin_move(int slot, int other);
  float bits_with(float share, float other_share);
  void commit_move(double share, double other_share);

 private:
  struct MoveSide {
    int slot;
    int rank;
    float memory_bits = 0;  // log2 of its rank's memory weight without it, over all lanes
  };

  bool may_fill_tile(float high_rate) const;
  // Calls `use(lane, moment)` along a slot that would get this share of an expert on this rank.
  template <typename Use>
  void for_slot_lanes(int expert, int rank, float share, const Use& use) const;
  void set_slot(int slot, double share);
  void weigh(int rank);
  void add_trial_weight(int side, float share, const float* before);

  const Placement& placement_;
  const Rates& rates_;
  double sharpness_;
  Simd simd_;
  int lanes_;
  std::vector<RankMoments> moments_;   // [ranks]
  std::vector<int> row_of_slot_;       // [slots], into slot_memory_
  Lanes fixed_memory_, fixed_tokens_;  // [ranks]: from experts with one slot
  Shares shares_;
  Lanes slot_memory_;      // [slots of replicated experts]
  Lanes memory_, tokens_;  // [ranks]
  // A rank's weight is its term of the sum, over 2^level. After recompute() they add up to 1.
  Lanes weight_;
  std::vector<float> level_, total_;      // [lanes]
  std::vector<float> bottleneck_chance_;  // [ranks]
  MoveSide sides_[2] = {};
  Lanes bare_memory_, bare_tokens_;  // [2]: the move's ranks, without its slots
  std::vector<float> others_;        // [lanes]: the weight of all other ranks
  std::vector<float> trial_;         // [lanes]: scratch
};

}  // namespace tempod::inline solver
