#include "daemon/planner/advice/advice.h"

#include <algorithm>

#include "daemon/planner/advice/headroom.h"
#include "daemon/planner/replay/evaluate.h"
#include "daemon/planner/replay/stock_comparison.h"
#include "daemon/solver/place/goal.h"

namespace tempod::inline planner {
namespace {

// A count of work and not a clock, so that the same question gets the same answer.
int affordable_layers(const Setup& setup, const AdviceOptions& options) {
  constexpr int kBudget = 20'000;
  constexpr int kLeast = 2;
  constexpr int kMost = 16;
  const int senders = options.baseline == Baseline::kNearest ? setup.ranks() : 0;
  const int size_work = setup.slots() + 2 * setup.ranks() + senders * setup.slots() / 64;
  return std::clamp<int>(kBudget / (size_work * options.sizes.size()), kLeast, kMost);
}

Limit limit_of(const Advice& advice, const Setup& setup, const ByResource& bound_by,
               const Tradeoff& tradeoff) {
  if ((advice.even_gain - advice.gain) * tradeoff.expert_share < kMinGainForDaemon) {
    constexpr std::array kByResource{Limit::kWeights, Limit::kCompute, Limit::kCommunication};
    return kByResource[std::ranges::max_element(bound_by) - bound_by.begin()];
  }
  const auto has_no_choice = [](const Placement& layer) { return layer.replicated().empty(); };
  if (std::ranges::all_of(setup.placements, has_no_choice)) return Limit::kNoReplicas;
  const double needs_same_step = advice.any_dispatch_gain - advice.gain;
  return needs_same_step > advice.even_gain - advice.any_dispatch_gain ? Limit::kChance
                                                                       : Limit::kPlacement;
}

std::optional<double> gain_without_replicas(const Advice& advice, const Setup& setup) {
  const int least_slots = std::ranges::min(advice.choices, {}, &Alternative::slots).slots;
  if (setup.slots() == least_slots) return std::nullopt;
  double gain = advice.stock_gain;
  for (const Alternative& choice : advice.choices) {
    if (choice.slots == least_slots && !choice.with_tempod) gain = std::max(gain, choice.gain);
  }
  return gain > advice.gain ? std::optional(gain) : std::nullopt;
}

}  // namespace

Advice advise(const Setup& setup, const AdviceOptions& options) {
  require_range("the number of batch sizes", std::ssize(options.sizes), 1, kMaxBatchSizes);
  const int wanted = options.layers.value_or(affordable_layers(setup, options));
  require_range("--layers", wanted, 1, kMaxLayers);
  const std::vector<int> layers = evenly_spaced(setup.routing.layers(), wanted);
  std::vector<Scenario> scenarios;
  scenarios.reserve(options.sizes.size());
  for (const int size : options.sizes) {
    scenarios.push_back(setup.scenario_for(options.baseline, size, wanted));
  }

  Advice advice{.layers_played = static_cast<int>(layers.size())};
  const auto largest = std::ranges::max_element(options.sizes) - options.sizes.begin();
  advice.workload = scenarios[largest].workload->description();
  const std::array policies{policy_of(options.baseline), Policy::kTempo};
  std::vector<std::vector<Placement>> candidates;
  for (Alternative choice : placements_to_try(setup)) {
    candidates.push_back(placements_for(choice, setup, layers, options.sizes));
    advice.choices.push_back(choice);  // one for each of `policies`
    choice.with_tempod = true;
    advice.choices.push_back(choice);
  }

  ByResource bound_by{};
  for (const Scenario& scenario : scenarios) {
    Headroom headroom(scenario);
    double stock_us = 0;
    const auto watch = [&](const StepCounts& step) {
      headroom.add(step);
      stock_us += mean_stock_us(scenario, step) / scenario.judged_steps;
    };
    const auto results =
        evaluate_placements(scenario, candidates, options.baseline, policies, watch);
    const PolicyResult& today = results[0][0];
    const auto part = [&](double time_us) {
      return gain_over(today.makespan_us, time_us) / scenarios.size();
    };
    for (std::size_t at = 0; at < advice.choices.size(); ++at) {
      advice.choices[at].gain += part(results[at / 2][at % 2].makespan_us);
    }
    advice.gain += part(results[0][1].makespan_us);
    advice.any_dispatch_gain += part(headroom.any_dispatch_us());
    advice.even_gain += part(headroom.even_us());
    advice.stock_gain += part(stock_us);
    std::ranges::transform(bound_by, today.bound_by, bound_by.begin(), std::plus());
    advice.sizes.push_back({scenario.workload->tokens_per_rank(), regime_of(today.bound_by),
                            today.makespan_us, results[0][1].makespan_us,
                            headroom.any_dispatch_us(), headroom.even_us(), stock_us});
  }
  advice.regime = regime_of(bound_by);
  advice.limit = limit_of(advice, setup, bound_by, options.tradeoff);
  advice.best = best_of(advice.choices, options.tradeoff);
  advice.gain_without_replicas = gain_without_replicas(advice, setup);
  return advice;
}

}  // namespace tempod::inline planner
