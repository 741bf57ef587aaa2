#include "daemon/planner/fit/two_lines.h"

#include <algorithm>
#include <cmath>

namespace tempod::inline planner {
namespace {

constexpr double kSmoothing = 0.005;
constexpr int kMaxRounds = 100;
constexpr int kMaxHalvings = 6;
constexpr double kSettled = 1e-5;
constexpr int kSplits = 12;

double smoothed_size(double error) { return std::sqrt(error * error + kSmoothing * kSmoothing); }

TwoLines fit_split(std::span<const Sample> samples, double memory_bound_up_to) {
  LeastSquares memory;
  LeastSquares compute;
  for (const Sample& sample : samples) {
    if (sample.tokens_an_expert <= memory_bound_up_to) {
      memory.add(sample.memory);
    } else {
      compute.add(sample.compute);
    }
  }
  return {memory.solve(), compute.solve()};
}

// One step of iteratively reweighted least squares, which lowers the mean absolute error.
TwoLines refit(const TwoLines& lines, std::span<const Sample> samples) {
  LeastSquares memory;
  LeastSquares compute;
  for (const Sample& sample : samples) {
    const double weight = 1 / smoothed_size(lines.relative_error(sample));
    if (lines.memory_bound(sample)) {
      memory.add(sample.memory, weight);
    } else {
      compute.add(sample.compute, weight);
    }
  }
  return {memory.solve(), compute.solve()};
}

TwoLines halfway(TwoLines from, const TwoLines& to) {
  for (std::size_t i = 0; i < from.memory.size(); ++i) {
    from.memory[i] = (from.memory[i] + to.memory[i]) / 2;
    from.compute[i] = (from.compute[i] + to.compute[i]) / 2;
  }
  return from;
}

TwoLines descend(TwoLines lines, std::span<const Sample> samples) {
  double loss = lines.loss(samples);
  for (int round = 0; round < kMaxRounds; ++round) {
    TwoLines next = refit(lines, samples);
    double next_loss = next.loss(samples);
    // A full step can hand timings to the other line, and cycle.
    for (int halving = 0; halving < kMaxHalvings && next_loss > loss; ++halving) {
      next = halfway(lines, next);
      next_loss = next.loss(samples);
    }
    if (next_loss > loss * (1 - kSettled)) break;
    lines = next;
    loss = next_loss;
  }
  return lines;
}

}  // namespace

std::vector<Sample> samples_of(std::span<const Timing> timings, std::int64_t tile) {
  std::vector<Sample> samples;
  for (const Timing& timing : timings) {
    const double unit = 1 / timing.time_us;
    const std::int64_t later_tiles = tile > 0 ? timing.load(tile).later_tiles() : 0;
    samples.push_back(
        {.memory = {unit, unit * timing.active, unit * later_tiles},
         .compute = {unit, unit * timing.tokens, 0},
         .tokens_an_expert = 1.0 * timing.tokens / std::max<std::int64_t>(timing.active, 1)});
  }
  return samples;
}

double TwoLines::relative_error(const Sample& sample) const {
  return std::max(dot(memory, sample.memory), dot(compute, sample.compute)) - 1;
}

double TwoLines::loss(std::span<const Sample> samples) const {
  double sum = 0;
  for (const Sample& sample : samples) sum += smoothed_size(relative_error(sample));
  return sum / samples.size();
}

std::vector<TwoLines> local_fits(std::span<const Sample> samples) {
  std::vector<double> sizes;
  for (const Sample& sample : samples) sizes.push_back(sample.tokens_an_expert);
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());

  std::vector<TwoLines> fits;
  const std::size_t splits = std::min<std::size_t>(kSplits, sizes.size());
  for (std::size_t split = splits; split > 0; --split) {
    fits.push_back(descend(fit_split(samples, sizes[split * sizes.size() / splits - 1]), samples));
  }
  fits.push_back(fit_one_line(samples));
  return fits;
}

TwoLines fit_one_line(std::span<const Sample> samples) {
  return descend(fit_split(samples, -1), samples);
}

}  // namespace tempod::inline planner
