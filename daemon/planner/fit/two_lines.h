// Fits the larger of a memory-bound and a compute-bound line to timings, for one tile size.
//
// It alternates: give each timing to the line that is higher there, then refit each line to its
// own. That finds only a local optimum, so it starts from several splits by tokens an expert.
#pragma once

#include <span>
#include <vector>

#include "daemon/model/timing.h"
#include "daemon/planner/fit/least_squares.h"

namespace tempod::inline planner {

// One row of the design matrix: what multiplies each term, over the measured time.
struct Sample {
  Terms memory;   // for a, b and b2
  Terms compute;  // for c and beta
  double tokens_an_expert;
};

// A tile of 0 leaves b2 out.
std::vector<Sample> samples_of(std::span<const Timing> timings, std::int64_t tile);

struct TwoLines {
  Terms memory{};
  Terms compute{};

  bool memory_bound(const Sample& sample) const {
    return dot(memory, sample.memory) >= dot(compute, sample.compute);
  }
  double relative_error(const Sample& sample) const;
  // The mean absolute relative error, smoothed near 0. Unlike squares, it is robust to outliers.
  double loss(std::span<const Sample> samples) const;
};

inline TwoLines lines_of(const Cost& cost) {
  return {{cost.a, cost.b, cost.b2}, {cost.c, cost.beta, 0}};
}

// The best fit from each start, those of one line alone among them.
std::vector<TwoLines> local_fits(std::span<const Sample> samples);

// The best fit of the compute-bound line alone.
TwoLines fit_one_line(std::span<const Sample> samples);

}  // namespace tempod::inline planner
