#include "daemon/server/core/step_model.h"

#include <algorithm>

#include "daemon/solver/batch/same_step.h"
#include "daemon/solver/batch/solve.h"
#include "daemon/solver/forecast/makespan_sampler.h"
#include "daemon/solver/forecast/plan.h"

namespace tempod::inline server {
namespace {

// A large group's bounds cost more, and its makespans vary less.
int batches_to_model(int ranks) { return std::clamp(256 / ranks, 1, 4); }

void add_to(google::protobuf::RepeatedField<double>& sums, const std::vector<double>& rank_us) {
  sums.Resize(static_cast<int>(rank_us.size()), 0);
  std::ranges::transform(sums, rank_us, sums.begin(), std::plus());
}

double mean_bound_us(const Placement& placement, const Cluster& cluster, const Window& window) {
  double sum = 0;
  for (int batch = 0; batch < window.size(); ++batch) {
    sum += solve_batch(Policy::kTempo, placement, cluster, window.batch(batch)).lower_bound_us;
  }
  return sum / window.size();
}

// Means over the window.
struct Times {
  double makespan_us = 0;
  std::vector<double> rank_us;
};

Times searched_times(const Placement& placement, const Cluster& cluster, const Window& window,
                     const Shares& table, const SearchEffort& effort) {
  SameStepSearch search(placement, effort.costs_to_send(cluster), table);
  Times times{.rank_us = std::vector<double>(placement.ranks())};
  for (int batch = 0; batch < window.size(); ++batch) {
    const Dispatch tokens = search.dispatch(window.batch(batch), *effort.rounds());
    times.makespan_us += makespan(placement, cluster, tokens) / window.size();
    const Cluster loaded = cluster.for_batch(tokens);
    for (int rank = 0; rank < placement.ranks(); ++rank) {
      const RankLoad load = rank_load(placement, cluster.cost, tokens, rank);
      times.rank_us[rank] += loaded.time(rank, load) / window.size();
    }
  }
  return times;
}

}  // namespace

v1::Model model_step(const GroupShape& shape, const ServedSizeClass& served) {
  const Cluster& cluster = served.cluster;
  v1::Model model;
  model.set_least_tokens_per_rank(least_tokens_per_rank(served.size_class));
  double makespan_us = 0, bound_us = 0;
  for (const ServedLayer& layer : served.layers) {
    const Placement& placement = *layer.placement;
    const History history = layer.history.unpacked();
    const Window window =
        Window::newest(history, std::min(history.size(), batches_to_model(shape.ranks)));
    const Shares baseline = fit_shares(policy_of(shape.baseline), placement, cluster, history);
    const Shares shares =
        layer.shares.empty() ? baseline : as_routed(layer.shares, baseline, cluster);
    const MakespanSampler sampler(placement, cluster, window);
    const auto [layer_us, rank_us] =
        layer.search.rounds()
            ? searched_times(placement, cluster, window, shares, layer.search)
            : Times{sampler.mean_makespan(shares), sampler.mean_rank_times(shares)};
    add_to(*model.mutable_rank_us(), rank_us);
    add_to(*model.mutable_baseline_rank_us(), sampler.mean_rank_times(baseline));

    v1::LayerModel& shown = *model.add_layers();
    shown.set_layer(layer.layer);
    shown.set_makespan_us(layer_us);
    shown.set_baseline_us(sampler.mean_makespan(baseline));
    shown.set_bound_us(mean_bound_us(placement, cluster, window));
    shown.set_slowest_rank(static_cast<int>(std::ranges::max_element(rank_us) - rank_us.begin()));
    makespan_us += shown.makespan_us();
    bound_us += shown.bound_us();
  }
  // The sampler works in floats, so its makespan can be slightly below the bound.
  if (bound_us > 0) model.set_gap_to_bound(std::max(makespan_us / bound_us - 1, 0.0));
  return model;
}

}  // namespace tempod::inline server
