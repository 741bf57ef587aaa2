// Plays a trace whose requests are known, as a server batches them. A decode batch has one decoded
// token from each of many requests, and a prefill batch has prompts one after another.
//
// Only the held-out requests are played. The routing's totals, from which placements are made, are
// those of the rest.
#pragma once

#include <memory>

#include "daemon/planner/workloads/routing.h"
#include "daemon/planner/workloads/trace.h"

namespace tempod::inline planner {

// The trace must have requests.
Routing request_routing(const std::shared_ptr<const Trace>& trace);

}  // namespace tempod::inline planner
