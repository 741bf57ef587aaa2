// The record behind the gain that operators see. Each batch is timed once, under what was in force
// when it came, and never again: a table that was withdrawn for losing stays a loss.
#pragma once

#include "daemon/solver/forecast/plan.h"

namespace tempod::inline solver {

class ServedTimes {
 public:
  // Adds the history's batches that are new. `plan` is null if they went by the baseline. If the
  // plan has a search, `searched` says whether the ranks had leave to use it.
  void add(const Placement& placement, const Cluster& cluster, Baseline baseline,
           const History& history, const Plan* plan, bool searched);
  // Forgets all, and leaves out the batches up to `recorded`, a History::recorded().
  void restart_after(std::int64_t recorded) { (*this = {}).timed_through_ = recorded; }

  // Modelled means over about the last 16 batches, and 0 before the first.
  double served_us(int point = kGivenCost) const { return mean(served_us_[point]); }
  double baseline_us(int point = kGivenCost) const { return mean(baseline_us_[point]); }
  double stock_us() const { return mean(stock_us_); }
  double picks() const { return mean(picks_); }

 private:
  double mean(double sum) const { return batches_ > 0 ? sum / batches_ : 0; }

  // Sums that fade.
  double batches_ = 0, stock_us_ = 0, picks_ = 0;
  BandTimes served_us_ = {}, baseline_us_ = {};
  std::int64_t timed_through_ = 0;
};

}  // namespace tempod::inline solver
