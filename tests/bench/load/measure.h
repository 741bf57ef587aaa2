// Steps a mock engine at a fixed rate against a fresh tempod, and measures tempod's load.
#pragma once

#include "tests/bench/load/launch.h"

namespace tempod::load {

struct Pace {
  int steps_per_second = 50;  // 0 for an idle engine
  Clock::duration warm_up;    // with a rebalance halfway
  Clock::duration measured;
  Clock::duration poll;  // how often ranks look for tables
  bool watched = true;   // someone asks for the status and the metrics each second
};

// Leases, peak memory and the slowest status are from the whole run, and the rest from after the
// warm-up.
struct Measurement {
  LeaseStats leases;
  double steps_per_second = 0;
  int steps_sent = 0;
  double core_percent = 0;
  double own_core_percent = 0;  // the load generator's
  double peak_mb = 0;
  double slowest_status_ms = 0;
  Progress progress;
  // On the wire, for a mean node.
  double sent_mb_per_s = 0, busiest_second_mb = 0, received_mb_per_s = 0;
  // From the step that makes a size class due to the last of its new rows, ascending. They are
  // right only if tempod's timer starts no refresh. A size class's first refresh is kept apart.
  std::vector<double> refresh_ms, first_refresh_ms;
  int refreshes = 0;  // including those that changed no table
};

Measurement measure(const DaemonOptions& daemon_plan, const LaunchOptions& launch_plan,
                    const Pace& pace);

}  // namespace tempod::load
