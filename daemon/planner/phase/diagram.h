// The phase diagram: a replay for each batch size and skew, on Zipf traffic of a group's shape.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "daemon/planner/phase/boundary.h"
#include "daemon/planner/replay/evaluate.h"

namespace tempod::inline planner {

// The policies that ignore the cost model.
inline constexpr std::array kFixedPolicies{Policy::kUniform, Policy::kNearest, Policy::kStatic,
                                           Policy::kTokenLp, Policy::kMetro};

struct PhaseCell {
  int tokens_per_rank = 0;
  double skew = 0;
  Regime regime = Regime::kMixed;        // under the baseline
  Policy best_fixed = Policy::kUniform;  // the first that is within noise of best_fixed_us
  double best_fixed_us = 0;
  double baseline_us = 0;
  double tempo_us = 0;

  double gain_over_best() const { return gain_over(best_fixed_us, tempo_us); }
  double gain_over_baseline() const { return gain_over(baseline_us, tempo_us); }
};

struct PhaseOptions {
  Baseline baseline = Baseline::kUniform;
  int layers = 16;  // played in each cell
  std::vector<int> sizes = {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096};
  std::vector<double> skews = {0, 0.25, 0.5, 0.75, 1, 1.25, 1.5};
  std::optional<int> own_size = {};  // at which to play the set-up's own traffic and placement
};

struct PhaseDiagram {
  std::vector<int> sizes;
  std::vector<double> skews;
  std::vector<PhaseCell> cells = {};    // [skews][sizes]
  std::vector<Boundary> boundary = {};  // by ascending skew, finer than the cells
  std::optional<PhaseCell> own = {};

  const PhaseCell& cell(int row, int column) const { return cells[row * sizes.size() + column]; }
};

// `progress(done, of)` is called after each cell, from any thread but from one at a time.
PhaseDiagram phase_diagram(const Setup& setup, const PhaseOptions& options,
                           const std::function<void(int, int)>& progress = {});

}  // namespace tempod::inline planner
