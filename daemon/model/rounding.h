#pragma once

#include <cmath>

namespace tempod::inline model {

// Rounds to four significant digits, which is more than an estimate or a fit resolves.
inline double to_four_digits(double value) {
  constexpr double kNegligible = 1e-12;
  if (value < kNegligible) return 0;
  const int decimals = 3 - static_cast<int>(std::floor(std::log10(value)));
  // Powers of ten are exact, and their reciprocals are not.
  const double scale = std::pow(10.0, std::abs(decimals));
  return decimals > 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

}  // namespace tempod::inline model
