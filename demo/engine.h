// One rank of a pretend engine: it has a router's picks and the real client, but no experts.
//
// It prints its device, "cuda" or "cpu", and then answers lines on standard input:
//   "step N B"  routes the workload's batch B as step N, and writes the tokens that it sent to
//               each slot, as Count[layers][slots]
//   "version"   prints the version of the newest tables that it holds
#pragma once

#include "demo/settings.h"

namespace tempod {

int run_engine(const DemoSettings& settings);

}  // namespace tempod
