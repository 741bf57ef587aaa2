#include "daemon/solver/forecast/rates.h"

#include <algorithm>
#include <cmath>

namespace tempod::inline solver {

Rates::Rates(const Window& window, Simd simd)
    : lanes((window.size() + kLaneBlock - 1) / kLaneBlock * kLaneBlock),
      weight(lanes),
      mean(window.history.experts()),
      deviation(mean.size()),
      of_expert(window.history.experts(), lanes) {
  const int experts = window.history.experts();
  std::fill_n(weight.begin(), window.size(), 1.0F / window.size());
  std::vector<float> size(lanes);
  double mean_size = 0;
  for (int batch = 0; batch < window.size(); ++batch) {
    const auto counts = window.batch(batch);
    std::int64_t tokens = 0;
    for (int expert = 0; expert < experts; ++expert) {
      of_expert[expert][batch] = counts[expert];
      tokens += counts[expert];
    }
    size[batch] = tokens;
    mean_size += static_cast<double>(tokens) / window.size();
  }
  for (float& tokens : size) tokens = mean_size > 0 ? tokens / mean_size : 0;
  const auto [smallest, largest] = std::ranges::minmax(std::span(size).first(window.size()));

  // Variance counts as real only if it exceeds Poisson's by more than its standard error.
  const float noise = 1 + 1 / std::sqrt(static_cast<float>(window.size()));
  // An expert that was never seen may yet come.
  const float prior = 0.25F / window.size();
  // Real deviations are shrunk too, since they do not recur in the same combinations.
  constexpr float kShrinkage = 0.7F;
  vectorised(simd, [&] {
    for (int expert = 0; expert < experts; ++expert) {
      float* row = of_expert[expert];
      const float average = sum_lanes(lanes, [&](auto i) { return weight[i] * row[i]; });
      const float variance = sum_lanes(lanes, [&](auto i) {
        const float distance = row[i] - average * size[i];
        return weight[i] * distance * distance;
      });
      deviation[expert] = std::sqrt(std::max(variance - noise * average, 0.0F));
      const float kept =
          deviation[expert] > 0 ? kShrinkage * deviation[expert] / std::sqrt(variance) : 0;
      const float rest = (1 - kept) * average;
      for_lanes(lanes, [&](auto i) { row[i] = kept * row[i] + rest * size[i] + prior; });
      mean[expert] = average + prior;
    }
  });
  for (int expert = 0; expert < experts; ++expert) {
    low.push_back(mean[expert] * smallest - 3 * deviation[expert]);
    high.push_back(mean[expert] * largest + 3 * deviation[expert]);
  }
}

}  // namespace tempod::inline solver
