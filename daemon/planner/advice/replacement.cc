#include "daemon/planner/advice/replacement.h"

#include <algorithm>
#include <array>

#include "daemon/planner/replay/evaluate.h"
#include "daemon/planner/replay/parallel.h"
#include "daemon/planner/workloads/sampled_workload.h"
#include "daemon/solver/math/random.h"
#include "daemon/solver/place/drift.h"
#include "daemon/solver/place/place.h"
#include "daemon/solver/place/zones.h"

namespace tempod::inline planner {
namespace {

using Candidates = std::array<std::vector<Placement>, 2>;  // the old and the new

PlaceGoal goal_of(const Setup& setup, const ReplaceOptions& options) {
  PlaceGoal goal{.ranks = setup.ranks(),
                 .slots = setup.slots(),
                 .top_k = setup.routing.top_k,
                 .groups = options.groups,
                 .ranks_per_node = setup.cluster.ranks_per_node};
  for (const int size : options.sizes) goal.sizes.push_back({size, setup.cluster_at(size).cost});
  goal.validate(setup.routing.experts());
  return goal;
}

Candidates from_scratch(const Setup& setup, const PlaceGoal& goal) {
  Candidates both{setup.placements, setup.placements};
  parallel_for(setup.routing.layers(), [&](int layer) {
    both[0][layer] = eplb_placement(setup.routing.totals[layer], goal);
    both[1][layer] = place_experts(setup.routing.totals[layer], goal);
  });
  return both;
}

Candidates from_current(const Setup& setup, const PlaceGoal& goal, std::optional<int> max_moves) {
  std::vector<std::vector<Rearrangement>> layers(setup.routing.layers());
  parallel_for(setup.routing.layers(), [&](int layer) {
    layers[layer] =
        rearrangements(setup.routing.totals[layer], goal, setup.placements[layer], max_moves);
  });
  return {setup.placements, spend_moves(layers, max_moves)};
}

Setup after_drift(Setup setup) {
  Random random{-2};  // workloads use other keys
  std::vector<std::vector<double>> totals;
  for (const auto& recorded : setup.routing.totals) {
    for (double& part : totals.emplace_back(expected_fractions(recorded, 1))) {
      part *= drift_factor(random.normal(), 1);
    }
  }
  setup.routing = sampled_routing(std::move(totals), setup.routing.top_k, "drifted totals");
  return setup;
}

std::vector<SizeResult> compare(const Setup& setup, const ReplaceOptions& options,
                                const Candidates& both) {
  const std::array policies{Policy::kTempo, policy_of(options.baseline)};
  const Setup drifted = after_drift(setup);
  std::vector<SizeResult> sizes;
  for (const int size : options.sizes) {
    const auto play = [&](const Setup& traffic, std::span<const Policy> played) {
      return evaluate_placements(traffic.scenario_for(options.baseline, size, kMaxLayers), both,
                                 options.baseline, played);
    };
    const auto now = play(setup, policies);
    const auto later = play(drifted, std::span(policies).first(1));
    sizes.push_back({.tokens_per_rank = size,
                     .recorded = {now[0][0].makespan_us, now[1][0].makespan_us},
                     .drifted = {later[0][0].makespan_us, later[1][0].makespan_us},
                     .without_tables = {now[0][1].makespan_us, now[1][1].makespan_us}});
  }
  return sizes;
}

}  // namespace

double Replacement::gain(BeforeAndAfter SizeResult::*which) const {
  double sum = 0;
  for (const SizeResult& size : sizes) {
    sum += gain_over((size.*which).before_us, (size.*which).after_us);
  }
  return sum / sizes.size();
}

Replacement replace_placement(const Setup& setup, const ReplaceOptions& options) {
  const PlaceGoal goal = goal_of(setup, options);
  const Candidates both =
      setup.is_eplb ? from_scratch(setup, goal) : from_current(setup, goal, options.max_moves);
  Replacement result{.placements = both[1], .sizes = compare(setup, options, both)};
  if (setup.is_eplb) return result;

  int moves = 0;
  for (int layer = 0; layer < setup.routing.layers(); ++layer) {
    moves += count_moves(both[0][layer], both[1][layer]);
  }
  result.moves = moves;
  // The search uses an estimate. Weights move only if the replay shows at least half the gain that
  // the moves need.
  const double gain = (result.gain(&SizeResult::recorded) + result.gain(&SizeResult::drifted)) / 2;
  const double least_gain = min_gain_per_move(goal.slots) * moves / setup.routing.layers();
  const auto violates_goal = [&](const Placement& layer) {
    return violation_of(layer, goal) != nullptr;
  };
  if (gain > least_gain / 2 || std::ranges::any_of(setup.placements, violates_goal)) return result;
  for (SizeResult& size : result.sizes) {
    for (BeforeAndAfter* times : {&size.recorded, &size.drifted, &size.without_tables}) {
      times->after_us = times->before_us;
    }
  }
  return {.placements = setup.placements, .moves = 0, .sizes = result.sizes};
}

}  // namespace tempod::inline planner
