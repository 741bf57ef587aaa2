#include "daemon/solver/forecast/traffic_shift.h"

#include <numeric>

#include "daemon/solver/forecast/mean_load.h"

namespace tempod::inline solver {

Window since_last_shift(const History& history, Simd simd) {
  constexpr int kLeastBatches = 4;
  constexpr double kShiftRatio = 5;
  constexpr double kLeastExplained = 0.75;
  const Window all = Window::all(history);
  if (all.size() < 2 * kLeastBatches) return all;
  const int experts = history.experts();
  std::vector<float> mix = mean_counts(all);
  const double mean_tokens = std::accumulate(mix.begin(), mix.end(), 0.0);
  if (mean_tokens == 0) return all;
  std::vector<float> weight(experts);
  for (int expert = 0; expert < experts; ++expert) {
    // The added half token keeps rare experts from deciding.
    weight[expert] = mean_tokens / (mix[expert] + 0.5);
    mix[expert] /= mean_tokens;
  }

  std::vector<float> surplus(experts);   // of the batches so far, over the whole window's mix
  std::vector<float> previous(experts);  // the last batch's own surplus
  const double all_tokens = mean_tokens * all.size();
  double tokens_so_far = 0;
  double previous_tokens = 0;
  double neighbour_noise = 0;
  double total_variance = 0;
  double best = 0;
  int best_cut = 0;
  vectorised(simd, [&] {
    for (int batch = 0; batch < all.size(); ++batch) {
      const auto counts = all.batch(batch);
      const float tokens = std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
      float alone = 0;
      float step = 0;
      float so_far = 0;
#pragma omp simd reduction(+ : alone, step, so_far)
      for (int expert = 0; expert < experts; ++expert) {
        const float distance = counts[expert] - tokens * mix[expert];
        const float change = distance - previous[expert];
        previous[expert] = distance;
        surplus[expert] += distance;
        step += weight[expert] * change * change;
        alone += weight[expert] * distance * distance;
        so_far += weight[expert] * surplus[expert] * surplus[expert];
      }
      total_variance += alone / std::max(tokens, 1.0F);
      if (batch > 0) neighbour_noise += step / std::max(tokens + previous_tokens, 1.0);
      previous_tokens = tokens;
      tokens_so_far += tokens;
      const double contrast =
          so_far / std::max(tokens_so_far * (1 - tokens_so_far / all_tokens), 1.0);
      if (batch + kLeastBatches < all.size() && contrast > best) {
        best = contrast;
        best_cut = batch + 1;
      }
    }
  });
  const bool shifted = best > kShiftRatio * neighbour_noise / (all.size() - 1) &&
                       best > kLeastExplained * (total_variance - neighbour_noise);
  return shifted ? Window{history, best_cut, all.last} : all;
}

}  // namespace tempod::inline solver
