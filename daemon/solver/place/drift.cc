#include "daemon/solver/place/drift.h"

#include "proto/base/error.h"

namespace tempod::inline solver {

std::vector<double> expected_fractions(std::span<const double> load, double strength) {
  double total = 0;
  for (const double count : load) {
    total += count;
    if (!(count >= 0) || !std::isfinite(total)) {
      refuse("an expert's load is ", count, "; it must be finite and not negative");
    }
  }
  const double even = 1.0 / load.size();
  std::vector<double> fractions;
  fractions.reserve(load.size());
  for (const double count : load) {
    fractions.push_back(total > 0 ? std::lerp(count / total, even, strength * kEvenPart) : even);
  }
  return fractions;
}

std::vector<double> drifted_fractions(std::span<const double> load, Random& random) {
  std::vector<double> fractions = expected_fractions(load, 1);
  for (double& part : fractions) part *= drift_factor(random.normal(), 1);
  return fractions;
}

}  // namespace tempod::inline solver
