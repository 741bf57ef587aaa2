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
  // What a rank's kernel takes longer if it has more slots than in the stock engine, used or not.
  double replicas_us = 0;
  bool has_spare_slots = false;  // if so, the cost's a and c include replicas_us

  void validate(int ranks) const;

  Cluster for_slots(int ranks, int experts, int slots) const;
  Cluster for_slots(const Placement& placement) const {
    return for_slots(placement.ranks(), placement.experts(), placement.slots());
  }
  // With delta's time for a batch in the fixed terms, since time() sees only one rank's load.
  Cluster for_batch(double picks) const;
  // `counts` is by expert or by slot.
  Cluster for_batch(std::span<const Count> counts) const;
  // All ranks pay delta alike, so it sways a choice of dispatch only if their speeds differ.
  bool delta_sways_dispatch() const { return cost.delta > 0 && !speeds.empty(); }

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

// `slots` has the tokens of each of one rank's slots.
inline RankLoad load_of(const Cost& cost, std::span<const Count> slots) {
  RankLoad load;
  for (const Count tokens : slots) {
    load.active += tokens > 0;
    load.tokens += tokens;
    load.tiles += cost.tiles_of(tokens);
  }
  return load;
}

inline RankLoad rank_load(const Placement& placement, const Cost& cost,
                          std::span<const Count> dispatch, int rank) {
  const int width = placement.slots_per_rank();
  return load_of(cost, dispatch.subspan(rank * width, width));
}

// The slowest rank's time in microseconds, idle ranks included.
double makespan(const Placement& placement, const Cluster& cluster,
                std::span<const Count> dispatch);

}  // namespace tempod::inline model
