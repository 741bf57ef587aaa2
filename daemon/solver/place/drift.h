// The model of how later traffic differs from the recorded load: a fraction of it spreads evenly
// over the experts, and each expert's load is then multiplied by a log-normal factor with mean 1. A
// *strength* of 1 is about the difference between DeepSeek-V3's recorded workloads; 0 is no drift.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "daemon/solver/math/random.h"

namespace tempod::inline solver {

inline constexpr double kDriftSigma = 0.35;
inline constexpr double kEvenPart = 0.1;

inline double drift_factor(double normal, double strength) {
  const double sigma = strength * kDriftSigma;
  return std::exp(sigma * (normal - sigma / 2));
}

// [experts], adding up to 1: each expert's expected fraction of the picks. `load` is in any unit.
std::vector<double> expected_fractions(std::span<const double> load, double strength);
// One draw of them, at a strength of 1. They add up to 1 only on average.
std::vector<double> drifted_fractions(std::span<const double> load, Random& random);

}  // namespace tempod::inline solver
