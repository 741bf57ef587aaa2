// The busiest rank's tokens over the mean rank's, after traffic has drifted and dispatch has
// balanced what it can. This sets the makespan of large batches.
//
// It is simulated on drifted workloads, one in each vector lane. From the even split, a few sweeps
// balance the ranks of each expert's replicas, two at a time. A rank's unreplicated experts share
// one drift factor, which belongs to the rank, so that swapping similar experts cannot overfit the
// draws. A block of workloads costs O(ranks + slots of replicated experts).
#pragma once

#include <array>
#include <span>
#include <vector>

#include "daemon/solver/place/layout.h"

namespace tempod::inline solver {

class PeakLoad {
 public:
  static constexpr int kBlocks = 16;
  static constexpr int kLanes = 32;

  // `parts` is [experts], adding up to 1.
  PeakLoad(std::span<const double> fractions, int ranks, int slots);

  // To be called for each rank whose slots, or whose experts' numbers of replicas, have changed.
  void update(const Layout& layout, int rank);
  // Selects a set of drifted workloads.
  void draw(int number) { draw_ = number; }
  // A soft maximum, as a mean over one block of the workloads.
  float of_block(const Layout& layout, int block);

 private:
  struct alignas(64) Row : std::array<float, kLanes> {};
  struct Fixed {
    float mean = 0;
    float to_even = 0;  // what it would gain if all experts were alike
    float norm = 0;     // the root of the sum of the loads' squares
  };

  void split_evenly(const Layout& layout, int block);
  void level(const Layout& layout, float step);
  float soft_peak() const;

  std::vector<float> load_;  // [experts], where the mean rank has 1
  float even_load_;
  Row evenness_ = {};         // the part of the traffic that spreads evenly
  std::vector<Row> factors_;  // [blocks][ranks + experts]
  int draw_ = 0;
  std::vector<Fixed> fixed_;    // [ranks]: of the experts with one slot
  std::vector<Row> slot_load_;  // [slots]
  std::vector<Row> rank_load_;  // [ranks]
};

}  // namespace tempod::inline solver
