// Binomial draws for all lanes of a vector at once: exact by inversion when few tokens are
// expected on one side, and from the normal law otherwise.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "daemon/solver/math/fast_math.h"

namespace tempod::inline solver {

inline constexpr int kDraws = 16;
using DrawLanes = std::array<float, kDraws>;

// One quantile from each of kDraws equal strata, in a shuffled order.
struct Luck {
  DrawLanes uniform;
  DrawLanes normal;  // the same quantiles of the standard normal law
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

// The count of the rare outcome at a quantile, by adding up its first kSteps masses.
template <int kSteps>
float rare_by_inversion(float trials, const Chance& chance, float quantile) {
  float mass = fast_exp2(trials * chance.log2_common);
  float rare = 0;
#pragma GCC unroll 16
  for (int step = 0; step < kSteps; ++step) {
    quantile -= mass;
    rare += quantile > 0 ? 1.0F : 0.0F;
    mass *= (trials - step) * chance.odds * (1.0F / (step + 1));
  }
  return rare;
}

// Calls `take(lane, successes)` for each lane of `trials`, which lie about `typical_trials`.
template <typename Take>
void draw_binomial(const DrawLanes& trials, float typical_trials, const Chance chance,
                   const Luck& luck, const Take& take) {
  const float all = chance.mirrored ? 1 : 0;
  const auto draw = [&](const auto& rare_of) {
#pragma omp simd
    for (int i = 0; i < kDraws; ++i) {
      take(i, all * trials[i] + (1 - 2 * all) * clamped(rare_of(i), 0, trials[i]));
    }
  };
  const float expected = typical_trials * chance.rare;
  if (expected <= 1.5F) {
    draw([&](int i) { return rare_by_inversion<5>(trials[i], chance, luck.uniform[i]); });
  } else if (expected < 5) {
    draw([&](int i) { return rare_by_inversion<11>(trials[i], chance, luck.uniform[i]); });
  } else {
    draw([&](int i) {
      const float mean = trials[i] * chance.rare;
      return rounded(mean + std::sqrt(mean * (1 - chance.rare)) * luck.normal[i]);
    });
  }
}

}  // namespace tempod::inline solver
