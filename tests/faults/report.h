// What the deployments have found, added up. Any thread may add to it.
#pragma once

#include <map>
#include <mutex>

#include "tests/faults/deployment.h"

namespace tempod::faults {

class Report {
 public:
  void add_recovery(const std::string& kind, Clock::duration time);
  void add_counters(const Deployment& deployment);  // once for each deployment, at its end
  void add_failure(const std::string& text);

  int failures() const { return failures_; }
  std::string text() const;

 private:
  std::mutex mutex_;
  std::map<std::string, std::vector<Clock::duration>> recoveries_;
  std::atomic<int> failures_ = 0;
  std::uint64_t steps_ = 0, ids_ = 0, calls_ = 0, brief_waits_ = 0;
  std::int64_t longest_call_ns_ = 0;
};

}  // namespace tempod::faults
