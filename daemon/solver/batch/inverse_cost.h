// The cost model inverted: how much fits in a given time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "daemon/model/cost.h"

namespace tempod::inline solver {

// Times this close, relatively, count as equal. It is far above the rounding error of a time.
inline constexpr double kTimeTolerance = 1e-12;

// More than any batch holds, yet safe to add up over all ranks.
inline constexpr std::int64_t kUnlimited = std::int64_t{1} << 46;

// floor(budget / price), up to kUnlimited; -1 if the budget is negative.
inline std::int64_t affordable(double budget, double price) {
  if (budget < 0) return -1;
  return budget >= price * kUnlimited ? kUnlimited : static_cast<std::int64_t>(budget / price);
}

// The most tokens whose compute and traffic both end within `time` at speed 1.
inline std::int64_t tokens_within(const Cost& cost, double time) {
  time *= 1 + kTimeTolerance;
  return std::min(affordable(time - cost.c, cost.beta), affordable(time - cost.c2, cost.gamma));
}

}  // namespace tempod::inline solver
