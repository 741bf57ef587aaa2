// A smooth stand-in for a table's expected makespan, cheap to update when share moves between two
// replicas:
//
//     mean over past batches of  log2( sum over ranks and cost lines of E[2^(k·time)] ) / k
//
// Under the rates' Poisson model it is about an upper bound, for any k. Every rank counts a
// little, so it still has a slope where several ranks tie for the slowest. Loading a table costs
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
  double settle();
  // k times the value, less a constant that holds until the next settling.
  float bits() const;
  double sharpness() const { return sharpness_; }
  // About the chance that a rank is the slowest.
  float blame(int rank) const { return blame_[rank]; }
  // About how many bits a rank's time grows by if it takes all of an expert's tokens, its first
  // tile aside. Where this is small, splitting the expert cannot pay.
  float token_bits(int expert, int rank) const;

  // Takes two replicas of an expert, on different ranks, off their ranks. Then `bits_with` gives
  // `bits` for new shares, and `put_back` keeps them.
  void lift(int slot, int other);
  float bits_with(float share, float other_share);
  void put_back(double share, double other_share);

 private:
  struct Lifted {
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
  // A rank's weight is its term of the sum, over 2^level. Settling makes the weights add up to 1.
  Lanes weight_;
  std::vector<float> level_, total_;  // [lanes]
  std::vector<float> blame_;          // [ranks]
  Lifted lifted_[2] = {};
  Lanes bare_memory_, bare_tokens_;  // [2]: the lifted slots' ranks without them
  std::vector<float> others_;        // [lanes]: the weight of all other ranks
  std::vector<float> trial_;         // [lanes]: scratch
};

}  // namespace tempod::inline solver
