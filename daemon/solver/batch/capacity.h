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

// How many things at `price` a `budget` buys: -1 if it is negative.
inline std::int64_t affordable(double budget, double price) {
  if (budget < 0) return -1;
  return budget >= price * kUnlimited ? kUnlimited : static_cast<std::int64_t>(budget / price);
}

// The most tokens whose compute and traffic both end within `time` at speed 1.
inline std::int64_t tokens_within(const Cost& cost, double time) {
  time *= 1 + kTimeTolerance;
  return std::min(affordable(time - cost.c, cost.beta), affordable(time - cost.c2, cost.gamma));
}

inline double token_time(const Cost& cost, std::int64_t tokens) {
  return std::max(cost.c + cost.beta * tokens, cost.c2 + cost.gamma * tokens);
}

// The memory-bound line, less its constant.
inline double memory_time(const Cost& cost, const RankLoad& load) {
  return cost.b * load.active + cost.b2 * (load.tiles - load.active);
}

}  // namespace tempod::inline solver
