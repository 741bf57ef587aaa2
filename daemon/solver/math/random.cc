#include "daemon/solver/math/random.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tempod::inline solver {

// Marsaglia's polar method.
double Random::normal() {
  if (spare_normal_ != 0) return std::exchange(spare_normal_, 0);
  while (true) {
    const double x = 2 * uniform() - 1;
    const double y = 2 * uniform() - 1;
    const double square = x * x + y * y;
    if (square >= 1) continue;
    const double scale = std::sqrt(-2 * std::log(square) / square);
    spare_normal_ = y * scale;
    return x * scale;
  }
}

std::int64_t Random::binomial(std::int64_t trials, double chance) {
  constexpr int kFewTrials = 16;
  constexpr double kExactBelow = 16;
  if (trials == 0 || chance <= 0) return 0;
  if (chance > 0.5) return trials - binomial(trials, 1 - chance);
  std::int64_t hits = 0;
  if (trials <= kFewTrials) {
    for (int trial = 0; trial < trials; ++trial) hits += uniform() < chance;
    return hits;
  }
  const double mean = trials * chance;
  if (mean >= kExactBelow) {
    const double z = normal();
    const double spread = std::sqrt(mean * (1 - chance) - 1.0 / 12);  // rounding adds 1/12
    const double skew = (1 - 2 * chance) * (z * z - 1) / 6;
    return static_cast<std::int64_t>(std::clamp<double>(mean + z * spread + skew + 0.5, 0, trials));
  }
  const double odds = chance / (1 - chance);
  double mass = std::exp(trials * std::log1p(-chance));
  for (double left = uniform() - mass; left > 0 && mass > 0 && hits < trials; left -= mass) {
    ++hits;
    mass *= odds * (trials - hits + 1) / hits;
  }
  return hits;
}

}  // namespace tempod::inline solver
