// Binomial draws for all lanes of a vector at once: exact by inversion when few tokens are
// expected on one side, and from the normal law otherwise.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "daemon/solver/forecast/fast_math.h"

namespace tempod {

inline constexpr int kDraws = 16;
using Draws = std::array<float, kDraws>;

// One quantile from each of kDraws equal strata, in a shuffled order.
struct Luck {
  Draws uniform;
  Draws normal;  // the same quantiles of the standard normal law
};

// A fixed function of the key.
const Luck& luck_of(std::uint64_t key);

// A chance of success, with what every draw needs of it.
struct Chance {
  explicit Chance(double success)
      : mirrored(success > 0.5),
        rare(static_cast<float>(mirrored ? 1 - success : success)),
        odds(rare / (1 - rare)),
        log2_common(std::log1p(-rare) / std::log(2.0F)) {}

  bool mirrored;  // the rare outcome is failure
  float rare;
  float odds;
  float log2_common;
};

// Successes in `trials`, whose lanes lie about `typical_trials`.
inline Draws draw_binomial(const Draws& trials, float typical_trials, const Chance& chance,
                           const Luck& luck) {
  constexpr float kNormalFrom = 5;
  const float expected = typical_trials * chance.rare;
  Draws rare{};
  if (expected >= kNormalFrom) {
#pragma omp simd
    for (int i = 0; i < kDraws; ++i) {
      const float mean = trials[i] * chance.rare;
      rare[i] = rounded(mean + std::sqrt(mean * (1 - chance.rare)) * luck.normal[i]);
    }
  } else {
    Draws mass;
    Draws beyond = luck.uniform;
#pragma omp simd
    for (int i = 0; i < kDraws; ++i) mass[i] = fast_exp2(trials[i] * chance.log2_common);
    const int steps = static_cast<int>(3 + 2 * expected);
    for (int step = 0; step < steps; ++step) {
      const float factor = chance.odds / (step + 1);
#pragma omp simd
      for (int i = 0; i < kDraws; ++i) {
        beyond[i] -= mass[i];
        rare[i] += beyond[i] > 0 ? 1.0F : 0.0F;
        mass[i] *= (trials[i] - step) * factor;
      }
    }
  }
  const float all = chance.mirrored ? 1 : 0;
#pragma omp simd
  for (int i = 0; i < kDraws; ++i) {
    rare[i] = all * trials[i] + (1 - 2 * all) * clamped(rare[i], 0, trials[i]);
  }
  return rare;
}

}  // namespace tempod
