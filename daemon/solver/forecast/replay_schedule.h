// When tables are made and judged in a replay. Steps count from 0.
#pragma once

#include "daemon/model/history.h"
#include "daemon/solver/forecast/plan.h"

namespace tempod::inline solver {

inline constexpr int kWarmUpSteps = kHistoryBatches;  // recorded, and not judged
inline constexpr int kDefaultJudgedSteps = 32;
inline constexpr int kMaxJudgedSteps = 1'000'000;

// Whether tables are made just before this step, from the steps before it.
constexpr bool refreshes_before(int step) {
  return step >= kWarmUpSteps && (step - kWarmUpSteps) % kRefreshBatches == 0;
}

}  // namespace tempod::inline solver
