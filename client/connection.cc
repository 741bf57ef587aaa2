#include "client/connection.h"

#include <stdexcept>

#include "proto/rules/sampling.h"

namespace tempod::inline client {
namespace {

using namespace std::chrono_literals;

constexpr auto kHeartbeat = 500ms;

struct Timeouts {
  Clock::duration retry;
  Clock::duration silence;  // after the lease has ended
};
// A TCP attempt costs a TLS handshake. And after a partition, a new connection is back sooner than
// an old one, whose retransmissions have backed off.
constexpr Timeouts timeouts_for(bool tcp) {
  return tcp ? Timeouts{250ms, 3s} : Timeouts{100ms, 10s};
}

}  // namespace

Connection::Connection(Connect connect, Endpoint endpoint, Hello hello)
    : connect_(connect),
      endpoint_(std::move(endpoint)),
      hello_(std::move(hello)),
      store_(hello_.shape),
      sent_placements_(hello_.shape.layers) {}

template <typename Call>
void Connection::or_disconnect(Call call) {
  try {
    call();
  } catch (const std::exception& error) {
    lease_end_ = Clock::time_point{};
    tables_.publish({});
    has_rows_ = false;
    set_has_tables(false);
    wants_times_ = false;
    store_.clear();
    transport_.reset();
    accepted_ = false;
    std::ranges::fill(sent_placements_, nullptr);
    next_attempt_ = Clock::now() + timeouts_for(endpoint_.is_tcp()).retry;
    set_state({.connected = false, .version = 0, .error = error.what()});
  }
}

void Connection::exchange(const Placements& placements) {
  or_disconnect([&] {
    if (!transport_) {
      if (Clock::now() < next_attempt_) return;
      transport_ = connect_(endpoint_, hello_);
      give_up_at_ = Clock::now() + timeouts_for(endpoint_.is_tcp()).silence;
    }
    // Before the update too: a lease that it renews may have ended while this thread was held up.
    set_has_tables(has_rows_ && Clock::now() < lease_end_.load());
    const bool new_tables = receive_tables();
    if (!accepted_) return;
    if (send_placements(placements) || new_tables) publish_tables();
    set_has_tables(has_rows_ && Clock::now() < lease_end_.load());
    send_ack();
    transport_->flush();
  });
}

void Connection::send_step(const StepReport& step) {
  if (!accepted_ || !is_sampled(step.step, sample_every_)) return;
  or_disconnect([&] { transport_->send_step(step); });
}

void Connection::send_time(StepTime time, TableVersion routed_by) {
  if (!wants_time_of(time.step)) return;
  time.version = routed_by.connection == store_.version().connection ? routed_by.number : 0;
  or_disconnect([&] { transport_->send_time(time); });
}

bool Connection::wants_time_of(std::uint64_t step) const {
  return wants_times_ && is_sampled(step, sample_every_);
}

const TableSet* Connection::leased_tables() {
  if (Clock::now() >= lease_end_.load()) return nullptr;
  const TableSet& tables = tables_.latest();
  return tables.rows.empty() ? nullptr : &tables;
}

void Connection::acknowledge(const Ack& ack) {
  layers_on_table_ = ack.layers_on_table;
  layers_searched_ = ack.layers_searched;
  agreement_ = ack.agreement;
  applied_version_ = ack.version;
}

Ack Connection::acknowledged() const {
  return {applied_version_, layers_on_table_, fallbacks_, layers_searched_, agreement_};
}

Connection::State Connection::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void Connection::set_state(State state) {
  const std::lock_guard lock(mutex_);
  std::swap(state_, state);
}

bool Connection::receive_tables() {
  auto update = transport_->receive();
  const auto now = Clock::now();
  if (!update) {
    if (now > give_up_at_) throw std::runtime_error("tempod does not answer");
    return false;
  }
  const bool changed =
      !accepted_ || update->version != store_.version().number || !update->rows.empty();
  const std::chrono::milliseconds lease(std::min<std::uint64_t>(update->lease_ms, kMaxLeaseMs));
  sample_every_ = update->sample_every;
  wants_times_ = update->wants_times;
  store_.apply(*std::move(update));
  accepted_ = true;
  lease_end_ = now + lease;
  give_up_at_ = now + lease + timeouts_for(endpoint_.is_tcp()).silence;
  return changed;
}

bool Connection::send_placements(const Placements& placements) {
  if (placements == sent_placements_) return false;
  for (int layer = 0; layer < hello_.shape.layers; ++layer) {
    if (placements[layer] != sent_placements_[layer]) {
      transport_->send_placement(layer, placements[layer]->phy2log);
    }
  }
  sent_placements_ = placements;
  return true;
}

// Rows that tempod withdraws, or that a rebalance retires, are not fallbacks.
void Connection::publish_tables() {
  const TableSet tables = store_.usable(sent_placements_);
  if (tables.newest_invalid > newest_invalid_) set_has_tables(false);
  newest_invalid_ = std::max(newest_invalid_, tables.newest_invalid);
  has_rows_ = tables.has_rows();
  has_tables_ &= has_rows_;
  tables_.publish(tables);
  set_state({.connected = true, .version = tables.version.number, .error = {}});
}

void Connection::set_has_tables(bool has_tables) {
  if (std::exchange(has_tables_, has_tables) && !has_tables) ++fallbacks_;
}

void Connection::send_ack() {
  const Ack ack = acknowledged();
  if (ack == sent_ack_ && Clock::now() - last_ack_ < kHeartbeat) return;
  transport_->send_ack(ack);
  sent_ack_ = ack;
  last_ack_ = Clock::now();
}

}  // namespace tempod::inline client
