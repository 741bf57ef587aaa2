// The time that one rank takes for its experts, in microseconds: the largest of a memory-bound, a
// compute-bound and a traffic-bound line. docs/concepts.md explains the constants.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tempod::inline model {

struct RankLoad {
  std::int64_t active = 0;  // slots that get tokens
  std::int64_t tokens = 0;
  std::int64_t tiles = 0;  // each slot's tokens over `tile`, rounded up and added
};

struct Cost {
  double a = 0;   // fixed time when memory-bound
  double b = 0;   // an active slot
  double b2 = 0;  // each tile of a slot after its first
  std::int64_t tile = 128;
  double c = 0;      // fixed time when compute-bound
  double beta = 0;   // a token's compute
  double c2 = 0;     // fixed time of the all-to-all
  double gamma = 0;  // a token's traffic

  // Refuses constants that are negative, not finite or absurdly large.
  void validate() const;

  std::int64_t tiles_of(std::int64_t tokens) const { return (tokens + tile - 1) / tile; }

  double time(const RankLoad& load) const {
    return std::max({a + b * load.active + b2 * (load.tiles - load.active), c + beta * load.tokens,
                     c2 + gamma * load.tokens});
  }

  bool operator==(const Cost&) const = default;
};

// The most that one more token costs a busy slot, on average over its tiles.
inline double token_us(const Cost& cost) {
  return std::max({cost.beta, cost.gamma, cost.b2 / cost.tile});
}

// Used when none is given: the TEMPO paper's fit for DeepSeek-V3 in fp8, with a and c assumed.
inline constexpr Cost kDefaultCost{
    .a = 12, .b = 14.78, .b2 = 4.9, .tile = 128, .c = 12, .beta = 0.0945, .c2 = 25, .gamma = 0.1};

}  // namespace tempod::inline model
