// The GPUs of one group: how long they take for a load, and how they sit in nodes.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "daemon/model/cost.h"
#include "daemon/model/placement.h"

namespace tempod::inline model {

struct Cluster {
  Cost cost;
  std::vector<double> speeds = {};  // [ranks], each dividing its rank's time; empty means all 1
  int ranks_per_node = kMaxRanks;   // rank r is on node r / ranks_per_node
  // The true beta and gamma may each be up to this many times larger or smaller.
  double cost_error = 1;
  double off_table = 0;  // the fraction of the ranks that route by the baseline, whatever the table

  void validate(int ranks) const;

  double speed(int rank) const { return speeds.empty() ? 1 : speeds[rank]; }
  double least_speed() const { return speeds.empty() ? 1 : std::ranges::min(speeds); }
  double time(int rank, const RankLoad& load) const {
    return speeds.empty() ? cost.time(load) : cost.time(load) / speeds[rank];
  }
  int node_of(int rank) const { return rank / ranks_per_node; }
  int nodes(int ranks) const { return node_of(ranks - 1) + 1; }
};

// [slots]: the tokens that each slot gets in one batch.
using Dispatch = std::vector<Count>;

inline RankLoad rank_load(const Placement& placement, const Cost& cost,
                          std::span<const Count> dispatch, int rank) {
  const int width = placement.slots_per_rank();
  RankLoad load;
  for (const Count tokens : dispatch.subspan(rank * width, width)) {
    load.active += tokens > 0;
    load.tokens += tokens;
    load.tiles += cost.tiles_of(tokens);
  }
  return load;
}

// The slowest rank's time in microseconds, idle ranks included.
double makespan(const Placement& placement, const Cluster& cluster,
                std::span<const Count> dispatch);

}  // namespace tempod::inline model
