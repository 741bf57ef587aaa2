// Binomial draws for all lanes of a vector at once: by inverting the distribution function when few
// successes or few failures are expected, and by the normal approximation otherwise.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "daemon/solver/math/fast_math.h"

namespace tempod::inline solver {

inline constexpr int kDraws = 16;
using DrawLanes = std::array<float, kDraws>;

// One quantile from each of kDraws equal strata, in a shuffled order.
struct StratifiedQuantiles {
  DrawLanes uniform;
  DrawLanes normal;  // the same quantiles of the standard normal distribution
};

// The same key always gives the same quantiles.
const StratifiedQuantiles& quantiles_for(std::uint64_t key);

// A probability of success, with the values that each draw derives from it.
struct Bernoulli {
  explicit Bernoulli(double success)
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
float rare_by_inversion(float trials, const Bernoulli& chance, float quantile) {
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

// Calls `take(lane, successes)` for each lane of `trials`. `typical_trials` is about their mean,
// and picks the method.
template <typename Take>
void draw_binomial(const DrawLanes& trials, float typical_trials, const Bernoulli chance,
                   const StratifiedQuantiles& quantiles, const Take& take) {
  const float all = chance.mirrored ? 1 : 0;
  const auto draw = [&](const auto& rare_of) {
#pragma omp simd
    for (int i = 0; i < kDraws; ++i) {
      take(i, all * trials[i] + (1 - 2 * all) * clamped(rare_of(i), 0, trials[i]));
    }
  };
  const float expected = typical_trials * chance.rare;
  if (expected <= 1.5F) {
    draw([&](int i) { return rare_by_inversion<5>(trials[i], chance, quantiles.uniform[i]); });
  } else if (expected < 5) {
    draw([&](int i) { return rare_by_inversion<11>(trials[i], chance, quantiles.uniform[i]); });
  } else {
    draw([&](int i) {
      const float mean = trials[i] * chance.rare;
      return rounded(mean + std::sqrt(mean * (1 - chance.rare)) * quantiles.normal[i]);
    });
  }
}

}  // namespace tempod::inline solver
