#include "daemon/planner/fit/fit.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "daemon/model/rounding.h"
#include "daemon/planner/fit/two_lines.h"
#include "daemon/planner/fit/warnings.h"

namespace tempod::inline planner {
namespace {

// The likeliest first, since they win ties; 0 is the model without b2.
constexpr auto kTiles = std::to_array<unsigned>({0, 128, 64, 32, 16, 256, 8, 512, 96, 192, 48});
// Scores that are closer than this are weak evidence for either.
constexpr double kDecisiveScore = 6;

struct Candidate {
  TwoLines lines;
  unsigned tile;
  double score;
};

bool is_used(const Terms& line) { return line != Terms{}; }

// The Bayesian information criterion; lower is better. Without its penalty on each term, a line
// that the timings never reach would be fitted to the noise of one or two of them.
double score_of(const TwoLines& lines, unsigned tile, std::span<const Sample> samples) {
  int constants = (is_used(lines.memory) ? 2 : 0) + (is_used(lines.compute) ? 2 : 0);
  if (tile > 0) constants += std::has_single_bit(tile) ? 2 : 4;  // odd tiles are rare
  const double count = samples.size();
  return 2 * count * std::log(lines.loss(samples)) + constants * std::log(count + 1);
}

Candidate best_for_tile(std::span<const Timing> timings, unsigned tile) {
  const std::vector<Sample> samples = samples_of(timings, tile);
  std::vector<Candidate> candidates;
  for (const TwoLines& lines : local_fits(samples)) {
    candidates.push_back({lines, tile, score_of(lines, tile, samples)});
  }
  return std::ranges::min(candidates, {}, &Candidate::score);
}

Fit judge(const Cost& cost, std::span<const Timing> timings) {
  Fit fit{.cost = cost};
  for (const Timing& timing : timings) {
    const double error = std::abs(timing.modelled_us(cost) / timing.time_us - 1);
    fit.error_mean += error / timings.size();
    fit.error_max = std::max(fit.error_max, error);
  }
  return fit;
}

// As fit_experts, with no delta.
Fit fit_lines(std::span<const Timing> timings) {
  std::vector<Candidate> candidates;
  candidates.reserve(kTiles.size());
  for (const unsigned tile : kTiles) candidates.push_back(best_for_tile(timings, tile));
  const Candidate best = std::ranges::min(candidates, {}, &Candidate::score);

  Cost cost{.a = to_four_digits(best.lines.memory[0]),
            .b = to_four_digits(best.lines.memory[1]),
            .b2 = to_four_digits(best.lines.memory[2]),
            .c = to_four_digits(best.lines.compute[0]),
            .beta = to_four_digits(best.lines.compute[1])};
  std::vector<int> rival_tiles;
  if (cost.b2 > 0) {
    cost.tile = best.tile;
    // Where the tiles explain all, beta is the steepest slope that stays below their steps.
    if (!is_used(best.lines.compute))
      cost.beta = to_four_digits(std::min(cost.b, cost.b2) / cost.tile);
    for (const Candidate& other : candidates) {
      if (other.tile != best.tile && other.tile > 0 && other.score < best.score + kDecisiveScore) {
        rival_tiles.push_back(other.tile);
      }
    }
  }
  Fit fit = judge(cost, timings);
  fit.rival_tiles = rival_tiles;
  return fit;
}

Fit fit_with_delta(std::span<const Timing> timings, double delta) {
  std::vector<Timing> rest(timings.begin(), timings.end());
  for (Timing& timing : rest) timing.time_us -= delta * timing.batch_picks;
  Fit lines = fit_lines(rest);
  lines.cost.delta = delta;
  Fit fit = judge(lines.cost, timings);
  fit.rival_tiles = lines.rival_tiles;
  return fit;
}

// Given delta, the rest is the usual fit. So it scans delta's range, and closes in on the best.
Fit fit_whole_layer(std::span<const Timing> timings) {
  constexpr int kSteps = 10, kHalvings = 8;
  double limit = INFINITY;  // at which delta alone takes all of some timing
  for (const Timing& timing : timings) limit = std::min(limit, timing.time_us / timing.batch_picks);
  Fit best = fit_with_delta(timings, 0);
  const auto attempt = [&](double delta) {
    if (delta <= 0 || delta > 0.99 * limit) return;
    const Fit fit = fit_with_delta(timings, to_four_digits(delta));
    if (fit.error_mean < best.error_mean) best = fit;
  };
  for (int step = 1; step < kSteps; ++step) attempt(limit * step / kSteps);
  for (int halving = 1; halving <= kHalvings; ++halving) {
    const double centre = best.cost.delta, step = std::ldexp(limit / kSteps, -halving);
    attempt(centre - step);
    attempt(centre + step);
  }
  return best;
}

}  // namespace

Fit fit_experts(std::span<const Timing> timings) {
  Fit fit = timings.front().batch_picks > 0 ? fit_whole_layer(timings) : fit_lines(timings);
  fit.warnings = expert_fit_warnings(fit, timings);
  return fit;
}

Fit fit_traffic(std::span<const Timing> timings) {
  const Terms line = fit_one_line(samples_of(timings, 0)).compute;
  Fit fit = judge({.c2 = to_four_digits(line[0]), .gamma = to_four_digits(line[1])}, timings);
  fit.warnings = traffic_fit_warnings(fit, timings);
  return fit;
}

}  // namespace tempod::inline planner
