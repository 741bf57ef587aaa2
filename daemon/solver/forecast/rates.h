// A model of the batches to come: for each past batch, a Poisson rate for each expert.
//
// Most of a count's variance is sampling noise, and a table fitted to that noise serves later
// batches badly. So each count is shrunk towards the expert's mean, and keeps only the part of its
// deviation that the variance beyond Poisson's explains. O(experts × batches).
#pragma once

#include <vector>

#include "daemon/solver/forecast/window.h"
#include "daemon/solver/math/lanes.h"
#include "daemon/solver/math/simd.h"

namespace tempod::inline solver {

struct Rates {
  Rates(const Window& window, Simd simd);

  int lanes;
  std::vector<float> weight;     // [lanes], adding up to 1; 0 for padding
  std::vector<float> mean;       // [experts]
  std::vector<float> deviation;  // [experts]: of the rate, at a fixed batch size
  Lanes of_expert;
  // [experts]: about the range of the rates.
  std::vector<float> low;
  std::vector<float> high;
};

}  // namespace tempod::inline solver
