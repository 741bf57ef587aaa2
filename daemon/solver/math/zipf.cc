#include "daemon/solver/math/zipf.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tempod::inline solver {
namespace {

double concentration(const std::vector<double>& weights) {
  const double sum = std::reduce(weights.begin(), weights.end());
  return std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0) / (sum * sum);
}

}  // namespace

std::vector<double> zipf_weights(int experts, double skew) {
  std::vector<double> weights(experts);
  for (int expert = 0; expert < experts; ++expert) weights[expert] = std::pow(expert + 1, -skew);
  return weights;
}

std::vector<double> zipf_chances(int experts, int top_k, double skew) {
  std::vector<double> chances = zipf_weights(experts, skew);
  std::vector<double> weight_from(experts);
  std::partial_sum(chances.rbegin(), chances.rend(), weight_from.rbegin());
  double left = top_k;
  for (int expert = 0; expert < experts; ++expert) {
    left -= chances[expert] = std::min(left * chances[expert] / weight_from[expert], 1.0);
  }
  return chances;
}

double fitted_skew(const std::vector<std::vector<double>>& totals, int top_k) {
  constexpr double kPrecision = 1e-4;
  double target = 0;
  for (const auto& weights : totals) target += concentration(weights) / totals.size();
  double low = 0;
  double high = kMaxSkew;
  while (high - low > kPrecision) {
    const double middle = (low + high) / 2;
    const double found = concentration(zipf_chances(std::ssize(totals.front()), top_k, middle));
    (found < target ? low : high) = middle;
  }
  return low;
}

}  // namespace tempod::inline solver
