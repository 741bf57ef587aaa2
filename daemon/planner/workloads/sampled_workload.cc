#include "daemon/planner/workloads/sampled_workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "daemon/solver/math/top_k_sampler.h"
#include "proto/base/error.h"

namespace tempod::inline planner {
namespace {

enum Stream { kSyntheticTotals, kLineOrder, kTokens };

class SampledWorkload final : public Workload {
 public:
  SampledWorkload(std::vector<std::vector<double>> totals, int top_k, BatchShape batch,
                  const std::string& origin)
      : Workload(batch) {
    for (const auto& weights : totals) {
      samplers_.emplace_back(weights, top_k, Random{kLineOrder, std::ssize(samplers_)});
    }
    std::string description = origin + "; batches are sampled from the totals, no token is reused";
    if (const auto capped = std::ranges::count_if(samplers_, &TopKSampler::is_capped); capped > 0) {
      description += fmt::format(
          "; in {} of {} layers an expert is hotter than top-{} allows and was capped: check top-k",
          capped, totals.size(), top_k);
    }
    define(std::move(totals), top_k, description);
  }

  void fill(int step, int layer, int rank, std::span<std::int32_t> ids) const override {
    samplers_[layer].draw_ids({kTokens, step, layer, rank}, ids);
  }

  void count(int step, int first_rank, int ranks, std::span<Count> counts) const override {
    if (has_small_batches()) return count_each_token(step, first_rank, ranks, counts);
    for (int layer = 0; layer < layers(); ++layer) {
      samplers_[layer].draw_counts({kTokens, step, layer, first_rank},
                                   std::int64_t{ranks} * tokens_per_rank(),
                                   counts.subspan(layer * experts(), experts()));
    }
  }

 private:
  void count_each_token(int step, int first_rank, int ranks, std::span<Count> counts) const {
    std::ranges::fill(counts, 0);
    std::vector<std::int32_t> ids(tokens_per_rank() * top_k());
    for (int layer = 0; layer < layers(); ++layer) {
      const auto row = counts.subspan(layer * experts());
      for (int rank = first_rank; rank < first_rank + ranks; ++rank) {
        fill(step, layer, rank, ids);
        for (const std::int32_t expert : ids) ++row[expert];
      }
    }
  }

  std::vector<TopKSampler> samplers_;  // [layers]
};

}  // namespace

Routing sampled_routing(std::vector<std::vector<double>> totals, int top_k,
                        const std::string& origin) {
  for (const auto& weights : totals) {
    const auto picked = std::ranges::count_if(weights, [](double weight) { return weight > 0; });
    if (picked < top_k) {
      refuse("a token cannot pick ", top_k, " experts, because one layer has counts for only ",
             picked, "; give the model's --top-k");
    }
  }
  Routing routing{.totals = totals, .dense = std::vector<bool>(totals.size()), .top_k = top_k};
  routing.play = [totals = std::move(totals), top_k, origin](const Excerpt& excerpt) {
    return std::make_unique<SampledWorkload>(of_layers(totals, excerpt.layers), top_k,
                                             excerpt.batch, origin);
  };
  return routing;
}

// Log-normal, with a spread that differs by layer. In SGLang's records of DeepSeek-V3 the logarithm
// of an expert's count has a standard deviation of 0.6 to 0.8 on average, and a layer's hottest
// expert gets 3 to 13 times the mean.
std::vector<std::vector<double>> synthetic_totals(int layers, int experts) {
  Random random{kSyntheticTotals};
  std::vector totals(layers, std::vector<double>(experts));
  for (auto& weights : totals) {
    const double spread = 0.5 + 0.4 * random.uniform();
    for (double& weight : weights) weight = std::exp(spread * std::min(random.normal(), 3.0));
  }
  return totals;
}

}  // namespace tempod::inline planner
