// One layer of a replay: its history, each policy's table, and what the tables have cost so far.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "daemon/planner/replay/regime.h"
#include "daemon/planner/replay/step_counts.h"
#include "daemon/solver/batch/same_step.h"

namespace tempod::inline planner {

class LayerReplay {
 public:
  // Sums over the judged steps.
  struct Tally {
    double makespan_us = 0;
    double picks = 0;
    double crossing_picks = 0;         // served on another node than they started on
    std::vector<double> rank_us = {};  // [ranks]
    ByResource bound_by = {};          // steps in which each set the slowest rank's time
    double searches = 0;               // steps in which same-step dispatch split the batch
    double rounds = 0;                 // that those took
  };

  LayerReplay(const Placement& placement, const Cluster& cluster, int layer,
              std::span<const Policy> policies, Baseline baseline);

  // Steps must come in order from 0. A step joins the history only after it is judged.
  void play(int step, const StepCounts& counts);

  // `index` is a position in `policies`.
  const Tally& tally(int index) const { return runs_[index].tally; }

 private:
  // Ranks of one node whose picks are drawn together.
  struct Sender {
    int first_rank;
    int ranks;
    std::span<const Count> picks;  // [experts]
  };

  struct PolicyRun {
    Policy policy;
    std::optional<Plan> plan = {};
    // [senders][slots of replicated experts, in replica order]: the chance that a token takes this
    // replica, given that it took none before it.
    std::vector<float> chances = {};
    std::optional<SameStepSearch> search = {};  // against the plan's table, once one is wanted
    Tally tally = {};
  };

  std::vector<Sender> senders(const Table& table, const StepCounts& counts) const;
  void refresh(PolicyRun& run, const StepCounts& counts) const;
  void judge(int step, const StepCounts& counts);
  // Nothing if the kernel would route this batch by the table.
  std::optional<Dispatch> search_batch(PolicyRun& run, const StepCounts& counts) const;
  void add_times(const Dispatch& dispatch, Tally& tally) const;
  // Adds the picks of replicated experts to `dispatch`, and returns how many stay on their node.
  std::int64_t draw_replicas(int step, const PolicyRun& run, const StepCounts& counts,
                             Dispatch& dispatch) const;

  int layer_;
  const Placement& placement_;
  Cluster cluster_;  // for this placement's slots
  Baseline baseline_;
  History history_;
  std::vector<Count> by_node_;  // [nodes][experts], of the step being played
  std::vector<int> node_of_slot_;
  std::vector<PolicyRun> runs_;
};

}  // namespace tempod::inline planner
