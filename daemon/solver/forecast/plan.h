// Makes tables for the batches to come. tempod, `tempoctl replay` and `tempoctl solve` share it.
#pragma once

#include "daemon/model/history.h"
#include "daemon/model/policy.h"
#include "daemon/model/table.h"
#include "daemon/solver/forecast/guard.h"
#include "daemon/solver/forecast/search_effort.h"

namespace tempod::inline solver {

// A size class is planned again after this many new batches.
inline constexpr int kRefreshBatches = 8;

struct Plan {
  Table table;
  bool is_baseline = true;   // the group's shares are those of the engine's own split
  double expected_us = 0;    // modelled makespan on recent batches that it was not fitted to
  double baseline_us = 0;    // the baseline's, on the same batches
  Trial trial = {};          // carried to the next refresh
  SearchEffort search = {};  // under same-step, whose kernel has the table as a candidate

  // If not, ranks route by their own baseline.
  bool must_be_sent() const { return !is_baseline || !table.by_node.empty() || search.rounds(); }
};

// A policy's shares from all of a history, starting from nothing. same-step has tempo's.
Shares fit_shares(Policy policy, const Placement& placement, const Cluster& cluster,
                  const History& history);

// The plan to serve next. `current` is the one in force for the same policy and placement, or
// null. The history holds at least one batch. Only those of `tempo` and `same-step` are guarded and
// split by node. It may be called after every batch: a challenger is judged and refitted only once
// its trial is over.
Plan refresh_plan(Policy policy, Baseline baseline, const Placement& placement,
                  const Cluster& cluster, const History& history, const Plan* current);

// refresh_plan in two parts. The first settles the table, so it can be sent before the second,
// which is most of the work. Call that with the same history, before the plan is refreshed again.
Plan choose_plan(Policy policy, Baseline baseline, const Placement& placement,
                 const Cluster& cluster, const History& history, const Plan* current);
void start_next_trial(const Placement& placement, const Cluster& cluster, const History& history,
                      Trial& trial);

}  // namespace tempod::inline solver
