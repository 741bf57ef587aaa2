#include "client/link.h"

#include <pthread.h>

#include <csignal>
#include <stdexcept>

namespace tempod {
namespace {

using namespace std::chrono_literals;

// The thread polls, because waking it would cost the engine a system call in every step.
constexpr auto kBusyPoll = 3ms;
constexpr auto kIdlePoll = 20ms;
constexpr auto kIdleAfter = 1s;
constexpr auto kRetry = 100ms;
constexpr auto kHeartbeat = 500ms;
constexpr auto kLongestSilence = 10s;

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

Link::Link(Connect connect, std::string socket_path, Hello hello, StepRing& steps)
    : connect_(connect),
      socket_path_(std::move(socket_path)),
      hello_(std::move(hello)),
      steps_(steps),
      placements_(hello_.shape.layers),
      store_(hello_.shape),
      sent_placements_(hello_.shape.layers) {
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
}

Link::~Link() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Link::set_placement(int layer, std::shared_ptr<const PlacedLayer> placed) {
  const std::lock_guard lock(mutex_);
  placements_[layer].swap(placed);
}

Link::State Link::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

const TableSet* Link::leased_tables() {
  if (Clock::now() >= lease_end_.load()) return nullptr;
  const TableSet& tables = tables_.latest();
  return tables.rows.empty() ? nullptr : &tables;
}

void Link::acknowledge(const Ack& ack) {
  layers_on_table_ = ack.layers_on_table;
  applied_version_ = ack.version;
}

Ack Link::acknowledged() const { return {applied_version_, layers_on_table_}; }

void Link::run() {
  pthread_setname_np(pthread_self(), "tempod-link");
  for (bool stop = false; !stop;) {
    try {
      exchange();
    } catch (const std::exception& error) {
      disconnect(error.what());
    }
    const auto pause = Clock::now() - last_step_ < kIdleAfter ? kBusyPoll : kIdlePoll;
    std::unique_lock lock(mutex_);
    stop = wake_.wait_for(lock, pause, [this] { return stopping_; });
  }
}

void Link::exchange() {
  if (!transport_ && Clock::now() >= next_attempt_) {
    transport_ = connect_(socket_path_, hello_);
    last_heard_ = Clock::now();
  }
  const bool new_tables = transport_ && receive_tables();
  const bool new_placements = accepted_ && send_placements();
  if (new_tables || new_placements) {
    tables_.publish(store_.usable(sent_placements_));
    State state{.connected = true, .version = store_.version(), .error = {}};
    const std::lock_guard lock(mutex_);
    std::swap(state_, state);
  }
  send_steps();
  if (!accepted_) return;
  send_ack();
  transport_->flush();
}

bool Link::receive_tables() {
  auto update = transport_->receive();
  const auto now = Clock::now();
  if (!update) {
    if (now - last_heard_ > kLongestSilence) throw std::runtime_error("tempod does not answer");
    return false;
  }
  const bool changed = !accepted_ || update->version != store_.version() || !update->rows.empty();
  const std::chrono::milliseconds lease(std::min<std::uint64_t>(update->lease_ms, kMaxLeaseMs));
  store_.apply(*std::move(update));
  accepted_ = true;
  last_heard_ = now;
  lease_end_ = now + lease;
  return changed;
}

bool Link::send_placements() {
  std::unique_lock lock(mutex_);
  if (placements_ == sent_placements_) return false;
  Placements placements = placements_;
  lock.unlock();
  for (int layer = 0; layer < hello_.shape.layers; ++layer) {
    if (placements[layer] != sent_placements_[layer]) {
      transport_->send_placement(layer, placements[layer]->phy2log);
    }
  }
  sent_placements_ = std::move(placements);
  return true;
}

// Without a connection the steps are dropped: they would be stale by the time there is one.
void Link::send_steps() {
  for (; const auto step = steps_.front(); steps_.pop()) {
    last_step_ = Clock::now();
    if (accepted_) transport_->send_step(*step);
  }
}

void Link::send_ack() {
  const Ack ack = acknowledged();
  if (ack == sent_ack_ && Clock::now() - last_ack_ < kHeartbeat) return;
  transport_->send_ack(ack);
  sent_ack_ = ack;
  last_ack_ = Clock::now();
}

void Link::disconnect(const std::string& reason) {
  lease_end_ = Clock::time_point{};
  tables_.publish({});
  store_.clear();
  transport_.reset();
  accepted_ = false;
  std::ranges::fill(sent_placements_, nullptr);
  next_attempt_ = Clock::now() + kRetry;
  State state{.connected = false, .version = 0, .error = reason};
  const std::lock_guard lock(mutex_);
  std::swap(state_, state);
}

}  // namespace tempod
