// Plays a trace in reading order: each rank of each step takes the next run of tokens.
//
// A trace that runs out must be reused, and tables would then be judged on the very tokens that
// they learned from. So the trace is cut into parts, one more than a history spans, and the steps
// between two refreshes stay within one part. No table's history then holds a token of the steps
// that it serves.
#pragma once

#include <memory>

#include "daemon/planner/workloads/routing.h"
#include "daemon/planner/workloads/trace.h"

namespace tempod::inline planner {

Routing trace_routing(const std::shared_ptr<const Trace>& trace);

}  // namespace tempod::inline planner
