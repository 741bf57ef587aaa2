// What it costs to have two experts on one rank.
//
// The slowest rank is above the mean rank by a multiple of the ranks' spread. The spread's square
// is a sum over the pairs of experts that share a rank, of the product of their mean loads plus
// their covariance. So busy experts repel each other, and so do those that are busy together.
//
// A pair's cost is that term, summed over the batch sizes and the cost's lines, each weighted by
// how much it moves the makespan. It is in closed form, so no sample of batches can be overfitted.
// It takes O(experts²) time for each size.
#pragma once

#include <vector>

#include "daemon/solver/place/picks.h"

namespace tempod::inline solver {

struct PairCosts {
  PairCosts(const LayerPicks& picks, const PlaceGoal& goal);

  int experts;
  // [experts][experts], as a part of the makespan. The diagonal is 0.
  std::vector<float> total;
  // The part of `total` that comes from the mean loads is the sum of the products of these rows,
  // each [experts].
  std::vector<std::vector<float>> means;
};

}  // namespace tempod::inline solver
