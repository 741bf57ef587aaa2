#include "daemon/planner/fit/warnings.h"

#include <algorithm>
#include <cmath>

#include "daemon/planner/fit/two_lines.h"

namespace tempod::inline planner {
namespace {

using std::to_string;

constexpr double kPoorError = 0.10;
constexpr std::size_t kFewTimings = 10;
// A constant is loose if its standard error is over this share of the size that matters for it.
constexpr double kLoose = 0.25;

// The deviation of normal errors with this mean size. No GPU repeats to better than 1%.
double noise_of(const Fit& fit) { return std::max(1.25 * fit.error_mean, 0.01); }

bool is_loose(const LeastSquares& line, int constant, double size, const Fit& fit) {
  return line.standard_error(constant, noise_of(fit)) > kLoose * size;
}

void warn_of_error(std::vector<std::string>& warnings, const Fit& fit, const char* advice) {
  if (fit.error_mean <= kPoorError) return;
  warnings.push_back(
      std::string("The mean error is over 10%, so modelled gains may not be real. ") + advice);
}

// Of a line's fixed time and its slope.
void warn_of_line(std::vector<std::string>& warnings, const char* fixed, bool fixed_loose,
                  const char* slope, bool slope_loose, const std::string& advice) {
  if (!fixed_loose && !slope_loose) return;
  std::string names = fixed_loose ? fixed : slope;
  if (fixed_loose && slope_loose) names += std::string(" and ") + slope;
  warnings.push_back("The timings do not pin down " + names + ". " + advice);
}

std::string compute_bound_advice(const Cost& cost, bool slope_loose) {
  constexpr double kUsualKnee = 256;  // tokens an expert at which compute takes over
  const bool knee_known = !slope_loose && cost.b > 0 && cost.beta > 0;
  const double knee = knee_known ? std::clamp(cost.b / cost.beta, 16.0, 1024.0) : kUsualKnee;
  const auto times = [knee](int factor) {
    return to_string(std::lround(std::exp2(std::ceil(std::log2(knee)))) * factor);
  };
  return "Time 1, 2 and 8 experts with " + times(2) + ", " + times(4) + " and " + times(16) +
         " tokens each.";
}

// Whether the tiles' steps alone reach far past the knee, so that no timing could need c and beta.
bool tiles_explain_compute(const Cost& cost, std::span<const Timing> timings) {
  constexpr double kFarPastKnee = 8;
  const auto far = [&](const Timing& timing) {
    return compute_added(cost, timing.tokens) > kFarPastKnee * memory_added(cost, timing.active, 0);
  };
  const auto on_tiles = [&](const Timing& timing) {
    return compute_line(cost, timing.tokens) < cost.time(timing.load(cost.tile));
  };
  return std::ranges::any_of(timings, far) && std::ranges::all_of(timings, on_tiles);
}

bool confounds_delta(std::span<const Timing> timings) {
  constexpr double kLeastSpread = 1.2;
  if (timings.front().batch_picks == 0) return false;
  const auto share = [](const Timing& timing) { return 1.0 * timing.tokens / timing.batch_picks; };
  const auto largest = std::ranges::max(timings, {}, &Timing::tokens);
  // Small batches are left out: their shares differ only by rounding.
  return std::ranges::all_of(timings, [&](const Timing& timing) {
    const double ratio = share(timing) / share(largest);
    return timing.tokens == timing.active || (ratio < kLeastSpread && ratio > 1 / kLeastSpread);
  });
}

std::string tile_advice(std::vector<int> tiles) {
  std::ranges::sort(tiles);
  std::string steps;
  for (const int tile : tiles) {
    steps += (steps.empty() ? "" : "; ") + to_string(tile) + " and " + to_string(tile + 1);
  }
  return "Time 8 experts on both sides of a step, with these tokens each: " + steps + ".";
}

}  // namespace

std::vector<std::string> expert_fit_warnings(const Fit& fit, std::span<const Timing> timings) {
  const Cost& cost = fit.cost;
  const TwoLines lines = lines_of(cost);
  LeastSquares memory;
  LeastSquares compute;
  for (const Sample& sample : samples_of(timings, cost.tile)) {
    if (lines.memory_bound(sample)) {
      memory.add(sample.memory);
    } else {
      compute.add(sample.compute);
    }
  }

  std::vector<std::string> warnings;
  warn_of_error(warnings, fit,
                "Check that the GPU was idle and that the file holds one kernel, shape and "
                "layout; --svg shows where the model misses.");
  if (timings.size() < kFewTimings) {
    warnings.push_back("With fewer than " + to_string(kFewTimings) +
                       " timings, a small error says little. Time more.");
  }
  // A fixed time may be near 0, so it is judged against the time of the smallest batch.
  const double least_time = cost.time({1, 1, 1});
  warn_of_line(warnings, "a", is_loose(memory, 0, least_time, fit), "b",
               is_loose(memory, 1, cost.b, fit),
               "Time 1, 2, 8 and 32 experts with 1 and 8 tokens each.");
  if (!tiles_explain_compute(cost, timings)) {
    // c counts only where compute takes over, which is at about twice that time.
    const bool beta_loose = is_loose(compute, 1, cost.beta, fit);
    warn_of_line(warnings, "c", is_loose(compute, 0, 2 * least_time, fit), "beta", beta_loose,
                 compute_bound_advice(cost, beta_loose));
  }
  if (is_loose(memory, 2, std::max(cost.b2, cost.b / 3), fit)) {
    warnings.push_back("The timings do not pin down b2 and tile. " +
                       tile_advice({16, 32, 64, 128, 256}));
  } else if (!fit.rival_tiles.empty()) {
    std::vector<int> tiles = fit.rival_tiles;
    tiles.push_back(static_cast<int>(cost.tile));
    warnings.push_back("The timings do not pin down tile, and b2 depends on it. " +
                       tile_advice(tiles));
  }
  if (confounds_delta(timings)) {
    warnings.emplace_back(
        "The timings do not tell delta from beta, since the rank has the same share of every "
        "batch. "
        "Time another number of ranks too.");
  }
  return warnings;
}

std::vector<std::string> traffic_fit_warnings(const Fit& fit, std::span<const Timing> timings) {
  LeastSquares line;
  for (const Sample& sample : samples_of(timings, 0)) line.add(sample.compute);
  std::vector<std::string> warnings;
  warn_of_error(warnings, fit, "Check that the link was idle, and keep to the sizes you serve.");
  warn_of_line(warnings, "c2", is_loose(line, 0, fit.cost.time({.tokens = 1}), fit), "gamma",
               is_loose(line, 1, fit.cost.gamma, fit),
               "Time the all-to-all with 8, 64, 512, 4096 and 32768 tokens.");
  return warnings;
}

}  // namespace tempod::inline planner
