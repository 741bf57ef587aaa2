// What the placement search minimises: a layout's expected makespan after drift and dispatch. It is
// the mean over the batch sizes, each relative to a perfectly balanced cluster's.
//
// A size is *large* if tokens set the makespan even when all replicas are active. Splitting an
// expert is then free, and PeakLoad gives the time. At other sizes PlannedMakespan does.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/solver/place/peak_load.h"
#include "daemon/solver/place/planned_makespan.h"

namespace tempod::inline solver {

class Objective {
 public:
  // `start` also decides which sizes are large.
  Objective(std::span<const double> fractions, const PlaceGoal& goal, const Layout& start);

  const Layout& layout() const { return layout_; }
  void load(const Layout& layout);
  // The bit in InUse of each size that is not large.
  std::span<const InUse> small_sizes() const { return small_sizes_; }

  // Computes the value on the drifted workloads of this draw. Later changes are judged on them.
  double recompute(int draw);
  // Keeps the change if it adds less than `allowance` to the value.
  bool try_change(const Change& change, double allowance);
  // Grows about as the time spent in try_change does.
  std::int64_t work() const { return work_; }

 private:
  struct Term {
    PlannedMakespan makespan;
    double weight;
  };

  double planned_value() const;
  void update_peak(const Change& change, const Change& undo);
  bool peak_rises_less_than(double allowance);

  Layout layout_;
  std::vector<InUse> small_sizes_;
  std::vector<Term> terms_;
  double planned_value_ = 0;
  PeakLoad peak_;
  double peak_weight_ = 0;
  std::array<float, PeakLoad::kBlocks> peaks_ = {};
  int first_block_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace tempod::inline solver
