// How traffic is taken to differ from that which was recorded: a little of it spreads evenly over
// the experts, and each expert's load is then multiplied by a log-normal factor with mean 1.
// A *strength* of 1 is about what separates DeepSeek-V3's recorded workloads, and 0 is no drift.
#pragma once

#include <cmath>
#include <span>
#include <vector>

namespace tempod::inline solver {

inline constexpr double kDriftSigma = 0.35;
inline constexpr double kEvenPart = 0.1;

inline double drift_factor(double normal, double strength) {
  const double sigma = strength * kDriftSigma;
  return std::exp(sigma * (normal - sigma / 2));
}

// [experts], adding up to 1: each expert's mean part of the picks. `load` is in any unit.
std::vector<double> expected_parts(std::span<const double> load, double strength);

}  // namespace tempod::inline solver
