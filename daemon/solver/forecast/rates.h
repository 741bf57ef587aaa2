// What the history says about the batches to come: for each past batch, a Poisson rate for each
// expert.
//
// Most of a count's swing is sampling noise, and a table fitted to that noise serves later batches
// badly. A rate therefore keeps only as much of its count's distance from the mean as the variance
// beyond a Poisson law's accounts for. O(experts × batches).
#pragma once

#include <vector>

#include "daemon/solver/forecast/window.h"
#include "daemon/solver/math/lanes.h"
#include "daemon/solver/math/simd.h"

namespace tempod::inline solver {

struct Rates {
  Rates(const Window& window, Simd simd);

  int lanes;
  std::vector<float> weight;  // [lanes], adding up to 1; 0 for padding
  std::vector<float> mean;    // [experts]
  std::vector<float> swing;   // [experts]: the rate's deviation, batch size aside
  Lanes of_expert;
  // [experts]: about the range of the rates.
  std::vector<float> low;
  std::vector<float> high;
};

}  // namespace tempod::inline solver
