#include "daemon/planner/experiment/interval.h"

#include <cmath>
#include <limits>

namespace tempod::inline planner {
namespace {

constexpr double kMissRate = 0.05;
constexpr double kNormal975 = 1.959963984540054;
constexpr double kNormal80 = 0.841621233572914;

// Fisher's series for Student's quantile: under 1% short at 2 degrees of freedom, 0.03% at 4.
double width_at_one_look(double freedom) {
  constexpr double z = kNormal975, s = z * z;
  constexpr double first = (s + 1) / 4;
  constexpr double second = ((5 * s + 16) * s + 3) / 96;
  constexpr double third = (((3 * s + 19) * s + 17) * s - 15) / 384;
  constexpr double fourth = ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160;
  return z * (1 + (first + (second + (third + fourth / freedom) / freedom) / freedom) / freedom);
}

// With a normal prior on the effect over the noise, the t statistic's Bayes factor is
//   sqrt(r) * ((1 + t^2 / freedom) / (1 + r * t^2 / freedom)) ^ ((freedom + 1) / 2),
// where r is the prior's share of the information. With no effect it is a martingale, so by Ville's
// inequality it ever reaches 1 / kMissRate with at most that chance. This solves for t.
double width_at_every_look(double freedom) {
  constexpr double kPriorPairs = 4;  // makes it narrowest at a few dozen pairs
  const double r = kPriorPairs / (kPriorPairs + freedom + 2);
  const double root = std::pow(kMissRate * kMissRate * r, 1 / (freedom + 1));
  return root > r ? std::sqrt(freedom * (1 - root) / (root - r))
                  : std::numeric_limits<double>::infinity();
}

}  // namespace

std::optional<GainInterval> interval_of(const std::optional<LogRatio>& ratio, Looks looks) {
  if (!ratio) return std::nullopt;
  const double width = looks == Looks::kOnce ? width_at_one_look(ratio->degrees_of_freedom)
                                             : width_at_every_look(ratio->degrees_of_freedom);
  if (std::isinf(width)) return std::nullopt;
  const double margin = width * ratio->standard_error;
  return GainInterval{.gain = -std::expm1(ratio->value),
                      .low = -std::expm1(ratio->value + margin),
                      .high = -std::expm1(ratio->value - margin)};
}

double effort_to_show(const LogRatio& ratio, double gain) {
  return std::pow((kNormal975 + kNormal80) * ratio.standard_error / std::log1p(-gain), 2);
}

}  // namespace tempod::inline planner
