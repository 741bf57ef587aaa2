// Plays a recording's own batches, read from the file as they are wanted.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/planner/workloads/routing.h"
#include "proto/rules/messages.h"

namespace tempod::inline planner {

struct RecordedBatch {
  std::int64_t offset;  // of its step's entry
  int micro_batch;
  double picks;  // in one layer
};

struct RecordedExcerpt {
  std::string path;
  GroupShape shape;
  std::vector<RecordedBatch> batches;
  std::vector<int> layers;  // of the group
  std::string description;
};

// A recording has counts and no tokens, so `sampled` stands in where single tokens are wanted.
std::unique_ptr<Workload> recorded_workload(RecordedExcerpt excerpt, BatchShape batch,
                                            std::unique_ptr<Workload> sampled);

}  // namespace tempod::inline planner
