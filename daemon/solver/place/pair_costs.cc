#include "daemon/solver/place/pair_costs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "daemon/solver/place/drift.h"
#include "daemon/solver/place/eplb.h"

namespace tempod::inline solver {
namespace {

// Of drift.h. A trace has few requests, and those differ more than whole workloads do.
constexpr double kStrength = 2;

double square(double x) { return x * x; }

// What each expert adds to one line of the cost, at one batch size.
struct Line {
  std::vector<double> mean_us = {};  // [experts]
  std::vector<float> slope_us = {};  // [experts]: by the chance of being picked
  double variance = 0;               // summed over the experts
  // Of the ranks, once the mean loads are packed evenly.
  double deviation_us = 0;
  double peak_us = 0;
};

// `load_at` gives an expert's mean load and its variance, for a chance of being picked.
template <typename Load>
Line line_of(std::span<const double> chances, const Load& load_at) {
  const std::array factors{drift_factor(-1, kStrength), drift_factor(1, kStrength)};
  Line line;
  for (const double chance : chances) {
    const auto [low, low_variance] = load_at(std::min(chance * factors[0], 1.0));
    const auto [high, high_variance] = load_at(std::min(chance * factors[1], 1.0));
    line.mean_us.push_back((low + high) / 2);
    line.slope_us.push_back((high - low) / (chance * (factors[1] - factors[0])));
    line.variance += (low_variance + high_variance) / 2 + square((high - low) / 2);
  }
  return line;
}

// Returns what the slowest rank adds to the line.
double measure_spread(Line& line, int ranks, double deviations) {
  std::vector<double> weights = line.mean_us;
  weights.resize((weights.size() + ranks - 1) / ranks * ranks);
  std::vector<double> loads(ranks);
  const std::vector<int> packed = balanced_packing(weights, ranks);
  for (std::size_t at = 0; at < packed.size(); ++at) {
    loads[at * ranks / packed.size()] += weights[packed[at]];
  }
  const double mean = std::reduce(loads.begin(), loads.end()) / ranks;
  double variance = line.variance;
  for (const double load : loads) variance += square(load - mean);
  // An order that is fitted to no spread at all would mind nothing else.
  constexpr double kLeastDeviation = 0.01;
  line.deviation_us = std::max({std::sqrt(variance / ranks), kLeastDeviation * mean, 1e-9});
  return mean + deviations * line.deviation_us;
}

// The memory line, and the higher of the two that depend on tokens.
std::array<Line, 2> lines_at(std::span<const double> chances, const Cost& cost, double tokens,
                             int ranks, double deviations) {
  const double picks = tokens * std::reduce(chances.begin(), chances.end()) / ranks;
  const double slope =
      compute_line(cost, picks) > traffic_line(cost, picks) ? cost.beta : cost.gamma;
  Line memory = line_of(chances, [&](double chance) {
    constexpr double kTileVariance = 1.0 / 12;
    const double active = 1 - std::pow(1 - chance, tokens);
    const double later_tiles = cost.mean_later_tiles(tokens * chance);
    return std::pair(memory_added(cost, active, later_tiles),
                     square(cost.b) * active * (1 - active) +
                         square(cost.b2) * std::min(later_tiles, kTileVariance));
  });
  Line by_tokens = line_of(chances, [&](double chance) {
    return std::pair(slope * tokens * chance, square(slope) * tokens * chance * (1 - chance));
  });
  memory.peak_us = memory_line(cost, measure_spread(memory, ranks, deviations));
  by_tokens.peak_us =
      token_time(cost, picks) - slope * picks + measure_spread(by_tokens, ranks, deviations);
  return {std::move(memory), std::move(by_tokens)};
}

// `covariance` times `scale` is that of the experts' parts of a batch's tokens.
void add_line(const Line& line, double weight, std::span<const float> covariance, double scale,
              PairCosts& costs) {
  const std::size_t width = costs.experts;
  const double centre = std::reduce(line.mean_us.begin(), line.mean_us.end()) / width;
  std::vector<float>& mean = costs.means.emplace_back();
  for (const double us : line.mean_us) mean.push_back(std::sqrt(weight) * (us - centre));
  for (std::size_t first = 0; first < width; ++first) {
    float* const row = &costs.total[first * width];
    for (std::size_t second = 0; second < width; ++second)
      row[second] += mean[first] * mean[second];
    if (covariance.empty()) continue;
    const float* const together = &covariance[first * width];
    const float factor = weight * scale * line.slope_us[first];
#pragma omp simd
    for (std::size_t second = 0; second < width; ++second) {
      row[second] += factor * line.slope_us[second] * together[second];
    }
  }
}

}  // namespace

PairCosts::PairCosts(const LayerPicks& picks, const PlaceGoal& goal)
    : experts(picks.kinds().front().experts()), total(static_cast<std::size_t>(experts) * experts) {
  std::vector<std::vector<float>> covariances;
  for (const Picks& kind : picks.kinds()) covariances.push_back(kind.covariance());
  // About how far the largest of that many normal variables is above their mean.
  const double deviations = 1.25 * std::sqrt(std::log(goal.ranks + 1.0)) - 0.4;
  for (const BatchSize& size : goal.sizes) {
    const Picks& source = picks.at(size);
    std::vector<double> chances = expected_fractions(source.chances(), kStrength);
    const double top_k = std::reduce(source.chances().begin(), source.chances().end());
    for (double& chance : chances) chance *= std::max(top_k, 1e-9);
    const auto lines = lines_at(chances, size.cost, goal.tokens(size), goal.ranks, deviations);
    const double peak_us = std::max({lines[0].peak_us, lines[1].peak_us, 1e-9});
    const double lead = 2 * (lines[0].peak_us - lines[1].peak_us) /
                        std::max(lines[0].deviation_us, lines[1].deviation_us);
    const double memory_binds = (1 + std::tanh(lead / 2)) / 2;
    // Later traffic is another mix of tokens, so experts drift together as they are picked
    // together.
    const double scale =
        1.0 / goal.tokens(size) + square(kStrength * kDriftSigma) * top_k / experts;
    for (const Line& line : lines) {
      constexpr double kNegligible = 0.01;
      const double binds = &line == lines.data() ? memory_binds : 1 - memory_binds;
      if (binds < kNegligible) continue;
      const double weight =
          binds * deviations / (line.deviation_us * goal.ranks * peak_us * goal.sizes.size());
      add_line(line, weight, covariances[&source - picks.kinds().data()], scale, *this);
    }
  }
  for (std::size_t expert = 0; expert < experts; ++expert) total[expert * (experts + 1)] = 0;
}

}  // namespace tempod::inline solver
