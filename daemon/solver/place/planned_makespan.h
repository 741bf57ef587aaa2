// The expected makespan at one batch size, if tokens go only to the replicas that a Layout has in
// use, whatever the drift. This suits small batches, where dispatch chooses among replicas and
// seldom splits an expert.
//
// It is the log-sum-exp of forecast/soft_makespan.h, with the expectation taken over drift as well
// as sampling noise. That has a closed form, and costs O(1) for each slot changed.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "daemon/solver/math/rank_moments.h"
#include "daemon/solver/place/goal.h"
#include "daemon/solver/place/layout.h"

namespace tempod::inline solver {

// A rank of a perfectly even cluster, with each expert on one slot.
struct MeanRank {
  MeanRank(std::span<const double> fractions, const PlaceGoal& goal, const BatchSize& size,
           double drift);

  double tokens = 0;
  double us = 0;
  double deviation_us = 0;
};

class PlannedMakespan {
 public:
  // `bit` marks the replicas in use at this size. With none, all are: that is the even split.
  // `drift` is a strength, as in drift.h.
  PlannedMakespan(std::span<const double> fractions, const PlaceGoal& goal, const BatchSize& size,
                  InUse bit, double drift);

  void load(const Layout& layout);
  // To be called for each expert whose slots or use have changed. undo() takes back all updates
  // since the last keep().
  void update(const Layout& layout, int expert);
  void keep();
  void undo();

  // As a multiple of the mean rank's time.
  double value() const;

 private:
  struct SlotLoad {
    float memory_bits = 0;
    float tokens = 0;
  };
  struct Rank {
    SlotLoad load = {};  // summed over its slots
    float weight = 0;    // its term of the sum, over 2^level_
  };

  SlotLoad slot_load_of(int expert, int sharers);
  SlotLoad slot_load_at(double rate) const;
  float weight_of(SlotLoad load) const;

  InUse bit_;
  double drift_;
  MeanRank mean_;
  double sharpness_;  // k, in bits per microsecond
  RankMoments moments_;
  std::vector<double> rates_;                       // [experts]
  std::vector<std::vector<SlotLoad>> known_loads_;  // [experts][sharers - 1], filled when asked for
  std::vector<SlotLoad> slots_;
  std::vector<Rank> ranks_;
  float level_ = 0;
  double total_ = 0;
  double kept_total_ = 0;
  std::vector<std::pair<int, SlotLoad>> old_slots_;
  std::vector<std::pair<int, Rank>> old_ranks_;
};

}  // namespace tempod::inline solver
