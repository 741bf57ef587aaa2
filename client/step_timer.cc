#include "client/step_timer.h"

namespace tempod::inline client {

StepTimer::StepTimer(Backend& backend, const StepRing& steps) : backend_(backend), steps_(steps) {
  if (steps.parts() == 0) return;
  backend.create_events(2 * kRows);
  for (Timed& timed : ring_) timed.routed_by.resize(steps.parts());
}

bool StepTimer::start(void* stream) {
  if (stopped_ - popped_ == kRows) return false;
  backend_.record_event(start_event(stopped_), stream);
  return true;
}

void StepTimer::stop(void* stream) {
  backend_.record_event(start_event(stopped_) + 1, stream);
  current().ticket = steps_.next_ticket();
  ++stopped_;
}

void StepTimer::collect_finished() {
  for (std::uint64_t next = collected_; next != stopped_; collected_ = ++next) {
    Timed& timed = ring_[next % kRows];
    if (!steps_.is_finished(timed.ticket)) return;
    timed.time.nanoseconds = backend_.nanoseconds_between(start_event(next), start_event(next) + 1);
  }
}

}  // namespace tempod::inline client
