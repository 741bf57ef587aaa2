// A group that really ran, as the offline commands take it: from tempod, or from a recording.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/model/placement.h"
#include "daemon/model/profile.h"
#include "daemon/planner/workloads/routing.h"
#include "proto/rules/messages.h"

namespace tempod::v1 {
class Snapshot;
}

namespace tempod::inline planner {

struct ObservedGroup {
  GroupShape shape = {};
  Profile profile = {};
  std::vector<double> speeds = {};
  Routing routing = {};
  std::vector<Placement> placements = {};  // [routing's layers]: the latest
  std::vector<int> sizes = {};             // tokens a rank that it served, the commonest first
  std::vector<int> batch_sizes = {};       // the same, in tokens of the whole batch
  std::vector<int> silent_layers = {};     // they have a placement but no counts, and pass as dense
  std::vector<std::string> assumed = {};
};

// Batches are sampled from the snapshot's counts. `top_k` is for a group whose engine does not tell
// its tokens, and `origin` opens the workloads' description. Refuses a snapshot with no traffic.
ObservedGroup observe(const v1::Snapshot& snapshot, std::optional<int> top_k,
                      const std::string& origin);

// Recorded batches are played where there are enough of the size that is asked for.
ObservedGroup read_recording(const std::string& path, std::optional<int> top_k);

}  // namespace tempod::inline planner
