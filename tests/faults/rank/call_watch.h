// Tells a call that stalls from one that a busy machine has pre-empted. Wall time cannot, so this
// asks the kernel whether the thread slept of its own accord, and how much CPU it used.
#pragma once

#include <sys/resource.h>

#include <stdexcept>
#include <string>

#include "tests/faults/board.h"

namespace tempod::faults {

class CallWatch {
 public:
  enum Locks { kWaitFree, kSharesALock };

  CallWatch(const Orders& orders, Score& score) : orders_(orders), score_(score) {}

  // Throws if the call stalls.
  template <typename Call>
  void run(const char* name, Locks locks, Call call) {
    const std::uint64_t pauses = orders_.pauses;
    excused_ = {};
    const Usage before = Usage::now();
    call();
    const Usage used = Usage::now() - before - excused_;
    if (pauses % 2 == 0 && pauses == orders_.pauses) judge(name, locks, used);
  }

  // For the engine's own collective, inside a call.
  template <typename Work>
  void excuse(Work work) {
    const Usage before = Usage::now();
    work();
    excused_ = Usage::now() - (before - excused_);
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

  void judge(const char* name, Locks locks, const Usage& used) {
    ++score_.calls;
    if (used.wall.count() > score_.longest_call_ns) score_.longest_call_ns = used.wall.count();
    const auto stall = [&](const char* how) {
      throw std::runtime_error(std::string("stall: ") + name + how + ", and took " +
                               std::to_string(used.wall.count() / 1000) + " us");
    };
    if (used.cpu > kMostCpu) stall(" spun");
    if (used.sleeps == 0) return;
    const bool may_wait = locks == kSharesALock || used.page_faults > 0;
    if (!may_wait || used.wall > kLongestBriefWait) stall(" slept");
    ++score_.brief_waits;
  }

  const Orders& orders_;
  Score& score_;
  Usage excused_;
};

}  // namespace tempod::faults
