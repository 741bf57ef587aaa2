// Everything that a replay or the demo plays: a workload, a placement for each layer, and GPUs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/model/cluster.h"
#include "daemon/replay/schedule.h"
#include "daemon/replay/workload.h"

namespace tempod {

inline constexpr int kAssumedTopK = 8;

struct ScenarioOptions {
  std::string file = {};  // routed-experts .npy or logical_count JSON; empty for synthetic
  int ranks = 8;
  std::optional<int> slots = {};
  int tokens_per_rank = 256;
  std::optional<int> top_k = {};
  std::optional<int> model_top_k = {};  // used if neither top_k nor the file tells
  std::optional<int> experts = {};      // for a trace whose largest id is not its last expert
  Cluster cluster = {.cost = kDefaultCost, .ranks_per_node = 8};
  int judged_steps = kDefaultJudgedSteps;
};

struct Scenario {
  std::unique_ptr<const Workload> workload = {};
  std::vector<Placement> placements = {};  // [layers], EPLB's from the workload's totals
  Cluster cluster = {};
  int judged_steps = 0;  // they follow kWarmUpSteps
  std::vector<std::string> assumed =
      {};  // inputs that neither the options nor the file gave: "top-8"
};

// The same options give the same scenario in every process.
Scenario make_scenario(const ScenarioOptions& options);

// An eighth more than the experts, and at least two spare slots a rank.
int default_slots(int experts, int ranks);

}  // namespace tempod
