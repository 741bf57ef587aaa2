#include "daemon/solver/forecast/plan.h"

#include <algorithm>

#include "daemon/solver/forecast/expected_makespan.h"
#include "daemon/solver/forecast/makespan_sampler.h"
#include "daemon/solver/forecast/mean_batch.h"
#include "daemon/solver/forecast/node_mix.h"
#include "daemon/solver/forecast/node_split.h"
#include "daemon/solver/forecast/traffic_shift.h"

namespace tempod::inline solver {
namespace {

// The guard cannot tell a gain from noise on fewer batches.
constexpr int kLeastHeldOut = 2;

// What one refresh works on.
struct Layer {
  const Placement& placement;
  const Cluster& cluster;
  const History& history;

  Table table_of(Policy policy) const {
    return {.shares = fit_shares(policy, placement, cluster, history),
            .nearest = policy == Policy::kNearest};
  }

  int batches_since(std::int64_t recorded) const {
    return static_cast<int>(
        std::clamp<std::int64_t>(history.recorded() - recorded, 0, history.size()));
  }
};

// Times the plan's tables on the batches that have come since it last did.
void score_new_batches(const Layer& layer, const Shares& baseline, Plan& plan) {
  Trial& trial = plan.trial;
  const int batches = layer.batches_since(trial.scored_through);
  trial.scored_through = layer.history.recorded();
  if (batches == 0) return;
  const MakespanSampler sampler(layer.placement, layer.cluster,
                                Window::newest(layer.history, batches));
  const auto baseline_us = sampler.makespans(baseline);
  const auto served_us = plan.is_baseline ? baseline_us : sampler.makespans(plan.table.shares);
  const auto challenger_us =
      trial.challenger.empty() ? served_us : sampler.makespans(trial.challenger);
  for (int i = 0; i < batches; ++i) {
    trial.scores.push_back({baseline_us[i], served_us[i], challenger_us[i]});
  }
  const auto surplus = std::ssize(trial.scores) - layer.history.size();
  if (surplus > 0) trial.scores.erase(trial.scores.begin(), trial.scores.begin() + surplus);
  trial.scores.shrink_to_fit();
}

void report_scores(Plan& plan) {
  plan.expected_us = plan.baseline_us = 0;
  for (const BatchMakespans& score : plan.trial.scores) {
    plan.expected_us += score.served_us / plan.trial.scores.size();
    plan.baseline_us += score.baseline_us / plan.trial.scores.size();
  }
}

// A policy other than `tempo` is served without the guard. Each batch is timed under the table that
// was in force when it came, so only the first plan is timed on batches that it was fitted to.
Plan refresh_unguarded(Policy policy, Baseline baseline, const Layer& layer, const Plan* current) {
  const Table fallback = layer.table_of(policy_of(baseline));
  const bool is_baseline = policy == policy_of(baseline);
  Table table = is_baseline ? fallback : layer.table_of(policy);
  Plan plan = current != nullptr ? *current : Plan{.table = table, .is_baseline = is_baseline};
  score_new_batches(layer, fallback.shares, plan);
  plan.table = std::move(table);
  plan.is_baseline = is_baseline;
  return plan;
}

// With no earlier challenger to judge, one is fitted to the older batches alone.
Plan first_trial(const Layer& layer, const Table& fallback) {
  const History& history = layer.history;
  const int held_out = std::clamp(history.size() / 4, kLeastHeldOut, kRefreshBatches);
  Plan plan{.table = fallback};
  if (history.size() <= held_out) return plan;
  plan.trial.challenger =
      fit_expected(layer.placement, layer.cluster, {history, 0, history.size() - held_out});
  plan.trial.fitted_through = plan.trial.scored_through = history.recorded() - held_out;
  return plan;
}

// Returns whether the shares changed.
bool end_trial(int own_batches, const Table& fallback, Plan& plan) {
  std::vector<BatchMakespans>& scores = plan.trial.scores;
  const Verdict verdict = judge(scores, own_batches);
  if (verdict == Verdict::kKeep || (verdict == Verdict::kBaseline && plan.is_baseline))
    return false;
  plan.is_baseline = verdict == Verdict::kBaseline;
  plan.table = plan.is_baseline ? fallback : Table{.shares = plan.trial.challenger};
  if (!plan.is_baseline) scores.erase(scores.begin(), scores.end() - own_batches);
  for (BatchMakespans& score : scores) {
    score.served_us = plan.is_baseline ? score.baseline_us : score.challenger_us;
  }
  return true;
}

Plan refresh_guarded(Baseline baseline, const Layer& layer, const Plan* current) {
  const auto& [placement, cluster, history] = layer;
  const Table fallback = layer.table_of(policy_of(baseline));
  const bool is_first = current == nullptr || current->trial.challenger.empty();
  Plan plan = is_first ? first_trial(layer, fallback) : *current;
  if (is_first && current != nullptr) plan.table.by_node = current->table.by_node;
  Trial& trial = plan.trial;
  score_new_batches(layer, fallback.shares, plan);

  // A challenger from a short history is soon out of date, so its trial is short too.
  const int own_batches = layer.batches_since(trial.fitted_through);
  const int trial_batches = std::clamp(history.size() / 4, kLeastHeldOut, kRefreshBatches);
  bool changed = false;
  if (!trial.challenger.empty() && own_batches >= trial_batches) {
    changed = end_trial(std::min<int>(own_batches, trial.scores.size()), fallback, plan);
    trial.is_over = true;
  }
  // Uniform shares gain from the split too; the nearest rule is local already.
  if (plan.is_baseline && fallback.nearest) {
    plan.table = fallback;
  } else {
    plan.table.by_node = split_by_node(placement, cluster, history, plan.table.shares,
                                       changed ? nullptr : &plan.table.by_node);
  }
  return plan;
}

void check_history(const Placement& placement, const History& history) {
  if (history.size() == 0) refuse("the history has no batch; a table needs at least one");
  if (history.experts() != placement.experts()) {
    refuse("the history has ", history.experts(), " experts and the placement ",
           placement.experts(), "; they must be of the same model");
  }
}

}  // namespace

Shares fit_shares(Policy policy, const Placement& placement, const Cluster& cluster,
                  const History& history) {
  check_history(placement, history);
  switch (policy) {
    case Policy::kUniform:
      return uniform_shares(placement.replicas(), placement.slots());
    case Policy::kStatic:
      return shares_among_closest(placement.replicas(), placement.slots(), std::identity{});
    case Policy::kNearest:
      return nearest_effect(placement, cluster, history);
    case Policy::kTempo:
    case Policy::kSameStep:
      return fit_expected(placement, cluster, Window::all(history));
    default:
      return mean_batch_shares(policy, placement, cluster, Window::all(history));
  }
}

Plan choose_plan(Policy policy, Baseline baseline, const Placement& placement,
                 const Cluster& cluster, const History& history, const Plan* current) {
  const Layer layer{placement, cluster, history};
  const bool is_guarded = policy == Policy::kTempo || policy == Policy::kSameStep;
  Plan plan = is_guarded ? refresh_guarded(baseline, layer, current)
                         : refresh_unguarded(policy, baseline, layer, current);
  report_scores(plan);
  if (policy == Policy::kSameStep) {
    plan.search.update(placement, cluster, history, plan.table.shares, plan.trial.scores);
  }
  return plan;
}

void start_next_trial(const Placement& placement, const Cluster& cluster, const History& history,
                      Trial& trial) {
  if (!trial.is_over) return;
  trial.challenger =
      refit_expected(placement, cluster, since_last_shift(history), trial.challenger);
  trial.fitted_through = history.recorded();
  trial.is_over = false;
}

Plan refresh_plan(Policy policy, Baseline baseline, const Placement& placement,
                  const Cluster& cluster, const History& history, const Plan* current) {
  Plan plan = choose_plan(policy, baseline, placement, cluster, history, current);
  start_next_trial(placement, cluster, history, plan.trial);
  return plan;
}

}  // namespace tempod::inline solver
