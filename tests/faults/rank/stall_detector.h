// Tells a call that stalls from one that a busy machine has pre-empted. Wall time cannot, so this
// asks the kernel whether the thread slept of its own accord, and how much CPU it used.
#pragma once

#include <sys/resource.h>

#include <stdexcept>
#include <string>

#include "tests/faults/shared_state.h"

namespace tempod::faults {

class StallDetector {
 public:
  enum Locks { kWaitFree, kSharesALock };

  StallDetector(const RankCommands& commands, RankCounters& counters)
      : commands_(commands), counters_(counters) {}

  // Throws if the call stalls.
  template <typename Call>
  void run(const char* name, Locks locks, Call call) {
    const std::uint64_t pauses = commands_.pauses;
    excluded_ = {};
    const Usage before = Usage::now();
    call();
    const Usage used = Usage::now() - before - excluded_;
    if (pauses % 2 == 0 && pauses == commands_.pauses) check_usage(name, locks, used);
  }

  // For the engine's own collective, inside a call.
  template <typename Work>
  void exclude(Work work) {
    const Usage before = Usage::now();
    work();
    excluded_ = Usage::now() - (before - excluded_);
  }

 private:
  static constexpr std::chrono::milliseconds kLongestBriefWait{250}, kMostCpu{100};

  struct Usage {
    static Usage now() {
      rusage usage{};
      ::getrusage(RUSAGE_THREAD, &usage);
      return {std::chrono::steady_clock::now().time_since_epoch(),
              std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                  std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec),
              usage.ru_nvcsw, usage.ru_minflt + usage.ru_majflt};
    }
    Usage operator-(const Usage& other) const {
      return {wall - other.wall, cpu - other.cpu, sleeps - other.sleeps,
              page_faults - other.page_faults};
    }

    std::chrono::nanoseconds wall{}, cpu{};
    long sleeps = 0, page_faults = 0;
  };

  void check_usage(const char* name, Locks locks, const Usage& used) {
    ++counters_.calls;
    if (used.wall.count() > counters_.longest_call_ns)
      counters_.longest_call_ns = used.wall.count();
    const auto stall = [&](const char* how) {
      throw std::runtime_error(std::string("stall: ") + name + how + ", and took " +
                               std::to_string(used.wall.count() / 1000) + " us");
    };
    if (used.cpu > kMostCpu) stall(" spun");
    if (used.sleeps == 0) return;
    const bool may_wait = locks == kSharesALock || used.page_faults > 0;
    if (!may_wait || used.wall > kLongestBriefWait) stall(" slept");
    ++counters_.brief_waits;
  }

  const RankCommands& commands_;
  RankCounters& counters_;
  Usage excluded_;
};

}  // namespace tempod::faults
