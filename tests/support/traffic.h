// Seeded synthetic routing for one layer: Zipf popularity in a random order, and Poisson counts.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "daemon/model/history.h"
#include "daemon/solver/math/zipf.h"
#include "daemon/solver/place/eplb.h"

namespace tempod {

class Traffic {
 public:
  // `picks` is the mean of a batch's counts added up.
  Traffic(std::uint64_t seed, int experts, double picks, double skew = 0.6)
      : random_(seed), rates_(zipf_weights(experts + 1, skew)) {
    rates_.erase(rates_.begin());  // a flatter head: the weights start at rank 2
    const double total = std::accumulate(rates_.begin(), rates_.end(), 0.0);
    for (double& rate : rates_) rate *= picks / total;
    shift();
  }

  int experts() const { return static_cast<int>(rates_.size()); }

  // From now on, other experts are the popular ones.
  void shift() { std::ranges::shuffle(rates_, random_); }

  // EPLB's placement for loads that are each off by a factor of about e^staleness.
  Placement placement(int ranks, int slots, double staleness = 0.3) {
    std::vector<double> load = rates_;
    for (double& tokens : load) tokens *= std::exp(staleness * normal_(random_));
    return eplb_placement(load, ranks, slots);
  }

  // [nodes][experts], for nodes that send these parts of a batch.
  std::vector<Count> batch(const std::vector<double>& node_parts = {1}) {
    std::vector<Count> counts;
    counts.reserve(node_parts.size() * rates_.size());
    for (const double part : node_parts) {
      for (const double rate : rates_) counts.push_back(poisson(part * rate));
    }
    return counts;
  }

  void record(History& history, int batches, const std::vector<double>& node_parts = {1}) {
    for (int i = 0; i < batches; ++i) history.record(batch(node_parts));
  }

  History history(int batches) {
    History history(experts(), 1, batches);
    record(history, batches);
    return history;
  }

 private:
  Count poisson(double rate) {
    if (rate > 30) return std::max(std::lround(rate + std::sqrt(rate) * normal_(random_)), 0L);
    return rate > 0 ? std::poisson_distribution<Count>(rate)(random_) : 0;
  }

  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
  std::vector<double> rates_;
};

}  // namespace tempod
