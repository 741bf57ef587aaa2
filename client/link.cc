#include "client/link.h"

#include <pthread.h>

#include <csignal>

namespace tempod::inline client {
namespace {

using namespace std::chrono_literals;

// The thread polls, because waking it would cost the engine a system call in every step.
constexpr auto kBusyPoll = 3ms;
constexpr auto kIdlePoll = 20ms;
constexpr auto kIdleAfter = 1s;

// Signals are the engine's business: threads that start in this scope receive none.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

LinkThread::LinkThread(Connect connect, const Endpoint& endpoint, Hello hello, StepRing& steps,
                       StepTimer& timer)
    : steps_(steps), timer_(timer), placements_(hello.shape.layers) {
  for (int part = 0; part < steps.parts(); ++part) {
    connections_.emplace_back(connect, endpoint, hello);
    hello.rank += hello.shape.ranks_per_reporter;
  }
  if (connections_.empty()) return;
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
}

LinkThread::~LinkThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void LinkThread::set_placement(int layer, std::shared_ptr<const PlacedLayer> placed) {
  const std::lock_guard lock(mutex_);
  placements_[layer].swap(placed);
}

LinkThread::State LinkThread::state() const {
  std::optional<State> worst;
  for (const Connection& connection : connections_) {
    State state = connection.state();
    if (!worst || state.version < worst->version) worst = std::move(state);
  }
  return worst.value_or(State{.error = "this rank gets its tables from another, by a broadcast"});
}

Ack LinkThread::acknowledged() const {
  return connections_.empty() ? Ack{} : connections_.front().acknowledged();
}

// The other nodes' ranks cannot report their step times. They run in lockstep with this rank, so
// its time is sent for them too.
void LinkThread::send_times() {
  for (; const StepTimer::Timed* timed = timer_.front(); timer_.pop()) {
    if (timed->time.nanoseconds == 0) continue;
    for (int part = 0; part < connections(); ++part) {
      connections_[part].send_time(timed->time, timed->routed_by[part]);
    }
  }
}

void LinkThread::run() {
  pthread_setname_np(pthread_self(), "tempod-link");
  Placements placements = Placements(placements_.size());
  Clock::time_point last_step;
  for (std::unique_lock lock(mutex_); !stopping_;) {
    std::ranges::copy(placements_, placements.begin());
    lock.unlock();
    for (; steps_.has_finished_step(); steps_.pop()) {
      last_step = Clock::now();
      for (int part = 0; part < connections(); ++part) {
        connections_[part].send_step(steps_.front(part));
      }
    }
    send_times();
    for (Connection& connection : connections_) connection.exchange(placements);
    lock.lock();
    const auto pause = Clock::now() - last_step < kIdleAfter ? kBusyPoll : kIdlePoll;
    wake_.wait_for(lock, pause, [this] { return stopping_; });
  }
}

}  // namespace tempod::inline client
