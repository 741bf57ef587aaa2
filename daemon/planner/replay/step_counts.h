// One step's picks, by the source that they start on. A source is one rank while batches are small.
// Past that it is a whole node, whose ranks are taken to share its picks alike.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "daemon/planner/replay/scenario.h"

namespace tempod::inline planner {

class StepCounts {
 public:
  explicit StepCounts(const Scenario& scenario);

  void load(int step);

  const Workload& workload() const { return workload_; }
  int sources() const { return (workload_.ranks() - 1) / ranks_per_source_ + 1; }
  int first_rank(int source) const { return source * ranks_per_source_; }
  int ranks_in(int source) const {
    return std::min(ranks_per_source_, workload_.ranks() - first_rank(source));
  }

  // [experts]
  std::span<const Count> of(int source, int layer) const {
    return std::span(counts_[source]).subspan(layer * workload_.experts(), workload_.experts());
  }
  // [experts], over all sources.
  std::vector<Count> total(int layer) const;

 private:
  const Workload& workload_;
  int ranks_per_source_ = 1;
  std::vector<std::vector<Count>> counts_;  // [sources][layers][experts]
};

}  // namespace tempod::inline planner
