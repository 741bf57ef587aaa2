#include "tests/bench/load/count_pool.h"

#include <cmath>

#include "daemon/planner/replay/scenario.h"
#include "daemon/planner/workloads/sampled_workload.h"
#include "daemon/solver/math/top_k_sampler.h"

namespace tempod::load {
namespace {

constexpr int kTopK = 8, kTopics = 4, kDraws = 32;
constexpr double kStepsPerTopic = 250;

enum Stream { kTopic, kLineOrder, kTokens, kStaleness };

std::vector<std::vector<double>> drifted(std::vector<std::vector<double>> totals, Random random) {
  for (std::vector<double>& weights : totals) {
    for (double& weight : weights) weight *= std::exp(kAssumedDrift * random.normal());
  }
  return totals;
}

}  // namespace

CountPool::CountPool(const std::vector<int>& sizes) : totals_(synthetic_totals(kLayers, kExperts)) {
  for (const int size : sizes)
    rows_[size].assign(kTopics * kDraws, std::vector<Count>(kLayers * kExperts));
  for (int topic = 0; topic < kTopics; ++topic) {
    const auto weights = drifted(totals_, {kTopic, topic});
    for (int layer = 0; layer < kLayers; ++layer) {
      const TopKSampler sampler(weights[layer], kTopK, {kLineOrder, layer});
      for (auto& [size, rows] : rows_) {
        for (int row = topic * kDraws; row < (topic + 1) * kDraws; ++row) {
          sampler.draw_counts({kTokens, size, row, layer}, size,
                              std::span(rows[row]).subspan(layer * kExperts, kExperts));
        }
      }
    }
  }
}

std::span<const Count> CountPool::draw(int size, std::uint64_t step, Random& random) const {
  const int topic = static_cast<int>(step / kStepsPerTopic + random.uniform()) % kTopics;
  return rows_.at(size)[topic * kDraws + random.bits() % kDraws];
}

std::vector<Placement> CountPool::placements(int ranks, int slots, int seed) const {
  return eplb_placements(drifted(totals_, {kStaleness, seed}), ranks, slots);
}

}  // namespace tempod::load
