// Timings that follow a known cost exactly.
#pragma once

#include <vector>

#include "daemon/model/timing.h"

namespace tempod {

inline constexpr Cost kDecodeCost{.a = 20, .b = 15, .b2 = 6, .tile = 64, .c = 10, .beta = 0.14};
inline constexpr Cost kPrefillCost{.a = 40, .b = 18, .b2 = 12, .tile = 128, .c = 30, .beta = 0.125};

// The default has both sides of each likely tile's edge, as the calibrator's grid does.
inline std::vector<Timing> timings_of(const Cost& cost,
                                      const std::vector<int>& experts = {1, 2, 4, 8, 16, 32},
                                      const std::vector<int>& tokens_each = {
                                          1, 8, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257, 512,
                                          1024, 2048, 4096}) {
  std::vector<Timing> timings;
  for (const std::int64_t active : experts) {
    for (const std::int64_t each : tokens_each) {
      const RankLoad load{active, active * each, active * cost.tiles_of(each)};
      timings.push_back({active, load.tokens, cost.time(load)});
    }
  }
  return timings;
}

}  // namespace tempod
