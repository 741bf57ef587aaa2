// What every reader of routing data promises its callers.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/formats/logical_count.h"
#include "daemon/planner/workloads/routing.h"
#include "daemon/planner/workloads/sampled_workload.h"
#include "tests/fuzz/target.h"

namespace tempod::fuzz {

// Plays one step of the last layer.
inline void check_routing(const Routing& routing, BatchShape batch) {
  EXPECT(routing.layers() >= 1 && routing.dense.size() <= kMaxLayers);
  EXPECT(routing.layers() == std::ranges::count(routing.dense, false));
  EXPECT(routing.experts() <= kMaxExperts && routing.top_k >= 1 && routing.top_k <= kMaxTopK);
  for (const std::vector<double>& row : routing.totals) {
    EXPECT(std::ssize(row) == routing.experts());
    EXPECT(std::ranges::min(row) >= 0 && std::ranges::max(row) > 0);
    EXPECT(std::isfinite(std::accumulate(row.begin(), row.end(), 0.0)));
  }
  unrefused([&] {
    const auto workload = routing.play({batch, {routing.layers() - 1}, 1});
    std::vector<Count> counts(routing.experts());
    workload->count(0, 0, batch.ranks, counts);
    std::vector<std::int32_t> ids(batch.tokens_per_rank * routing.top_k);
    workload->fill(0, 0, batch.ranks - 1, ids);
    for (auto id = ids.begin(); id != ids.end(); ++id) {
      const auto token = id - (id - ids.begin()) % routing.top_k;
      EXPECT(*id == -1 || (*id >= 0 && *id < routing.experts() && std::find(token, id, *id) == id));
    }
  });
}

inline void check_logical_count(const LogicalCount& record) {
  EXPECT(record.steps >= 1);
  Routing routing = sampled_routing(record.totals, 2, "");
  routing.dense = record.dense;
  check_routing(routing, {2, 3});
  check_routing(routing, {2, 3, /*by_rank=*/false});
}

}  // namespace tempod::fuzz
