// Times steps on the device, and hands the times to the link thread. It never waits: a time is read
// in a later step, once the device is known to be past it.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "client/step_ring.h"
#include "client/table_store.h"

namespace tempod::inline client {

class StepTimer {
 public:
  struct Timed {
    StepTime time;                        // its version is set from routed_by when it is sent
    std::vector<TableVersion> routed_by;  // [parts]
    std::uint64_t ticket = 0;
  };

  StepTimer(Backend& backend, const StepRing& steps);

  // For the engine's thread. Returns false if too many times are on their way already.
  bool start(void* stream);
  // The step that was started last, for the caller to describe.
  Timed& current() { return ring_[stopped_ % kRows]; }
  // Call it before the step's ticket is queued.
  void stop(void* stream);
  void collect() {
    if (collected_.load(std::memory_order_relaxed) != stopped_) collect_finished();
  }

  // For the link thread. A time of 0 could not be read.
  const Timed* front() const { return popped_ != collected_ ? &ring_[popped_ % kRows] : nullptr; }
  void pop() { ++popped_; }

 private:
  // With the reduce transport, tickets are queued only at exchanges.
  static constexpr int kRows = 2 * kMaxExchangeEvery;

  static int start_event(std::uint64_t index) { return static_cast<int>(index % kRows) * 2; }
  void collect_finished();

  Backend& backend_;
  const StepRing& steps_;
  std::array<Timed, kRows> ring_;
  std::uint64_t stopped_ = 0;
  std::atomic<std::uint64_t> collected_ = 0;
  std::atomic<std::uint64_t> popped_ = 0;
};

}  // namespace tempod::inline client
