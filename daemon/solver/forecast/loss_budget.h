// Bounds what a layer's tables can lose over a run, whatever its traffic does.
//
// A table wins its trial on one workload, and loses on the next until the guard notices. If
// workloads take turns, that can go on for ever. So the time that served tables have saved is kept
// as a balance, at each point of the cost's band, and none is served while one is overdrawn. The
// debt is paid off by a small allowance, and by a part of what the challengers would have saved
// meanwhile: slowly if traffic has settled, and never while they would go on losing.
#pragma once

#include "daemon/solver/forecast/cost_band.h"

namespace tempod::inline solver {

class LossBudget {
 public:
  // One batch's makespans.
  void add(const BandTimes& baseline_us, const BandTimes& served_us,
           const BandTimes& challenger_us);

  bool is_overdrawn() const { return is_overdrawn_; }

 private:
  BandTimes balance_us_ = {};
  double batch_us_ = 0;    // the baseline's, as a moving mean: the unit of the limits
  double reserve_us_ = 0;  // taken from the balance so far
  bool is_overdrawn_ = false;
};

}  // namespace tempod::inline solver
