// Runs a group's latest batches through the cost model, for status and metrics: where the time
// goes, and how much of it any other split could save.
#pragma once

#include <memory>
#include <vector>

#include "daemon/model/packed_history.h"
#include "daemon/server/core/group_costs.h"
#include "daemon/solver/forecast/search_effort.h"
#include "proto/tempod.pb.h"

namespace tempod::inline server {

struct ServedLayer {
  int layer;
  std::shared_ptr<const Placement> placement;
  PackedHistory history;
  Shares shares;        // empty for the baseline
  SearchEffort search;  // it has rounds if same-step dispatch splits its batches
};

struct ServedSizeClass {
  int size_class = 0;
  Cluster cluster;
  std::vector<ServedLayer> layers;
};

// It takes milliseconds, so call it with no lock that ranks need.
v1::Model model_step(const GroupShape& shape, const ServedSizeClass& served);

}  // namespace tempod::inline server
