// One rank of a mock engine: it has a router's picks and the real client, but no experts.
//
// It prints its device, "cuda" or "cpu", and then answers lines on standard input:
//   "step N B"  routes the workload's batch B as step N. It prints "routed", and writes a
//               RoutingSummary and the tokens that it sent to each slot, as Count[layers][slots]
//   "version"   prints the version of the newest tables that it holds
//
// Within a step it may print "broadcast BYTES" or "reduce BYTES", write its buffer, and read it
// back. The demo performs these collectives, since NCCL allows only one rank on a GPU.
#pragma once

#include "daemon/demo/settings.h"

namespace tempod::inline demo {

struct RoutingSummary {
  std::size_t hash;  // of the slot that each id got
  std::size_t layers_searched;
};

int run_engine(const DemoSettings& settings);

}  // namespace tempod::inline demo
