#include "daemon/server/core/session.h"

#include <spdlog/spdlog.h>

#include "daemon/server/core/registry.h"

namespace tempod::inline server {
namespace {

// Well above the pause that a rebalance causes.
constexpr std::chrono::seconds kLongestSilence{10};
// Silence is the only sign of a network partition, and a rank cannot reconnect until its old
// session has ended.
constexpr std::chrono::seconds kLongestTcpSilence{4};

std::string label_of(const Hello& hello) {
  hello.validate();
  return fmt::format("rank {} of {} (launch {})", hello.rank, hello.group, hello.launch);
}

}  // namespace

template <typename Call>
void Session::handle_message(Call call) {
  last_message_ = Clock::now();
  try {
    if (!messages_.admit(last_message_)) {
      refuse("it sends more than ", kMaxMessagesPerSecond, " messages a second");
    }
    call();
  } catch (const InputError& error) {
    refuse(label_, ": ", error.what());
  }
}

Session::Session(GroupRegistry& registry, const Hello& hello, const Caller& caller,
                 const char* transport, UpdateSink& sink)
    : registry_(registry),
      sink_(sink),
      rank_(hello.rank),
      protocol_(hello.protocol),
      label_(label_of(hello)),
      longest_silence_(caller.uid ? kLongestSilence : kLongestTcpSilence) {
  handle_message([&] { group_ = registry.join(hello, caller, transport); });
  registry.add_session(*this, *group_, rank_);
  spdlog::debug("{} joined by {}", label_, transport);
}

Session::~Session() {
  registry_.remove_session(*group_, rank_);
  group_->leave(rank_);
  spdlog::debug("{} left", label_);
}

void Session::on_placement(int layer, std::span<const std::int32_t> phy2log) {
  handle_message([&] { group_->on_placement(rank_, layer, phy2log); });
}

void Session::on_step(const StepReport& step, std::size_t network_bytes) {
  handle_message([&] { group_->on_step(rank_, step, network_bytes); });
}

void Session::on_ack(const Ack& ack) {
  handle_message([&] { group_->on_ack(rank_, ack); });
}

void Session::on_time(const StepTime& time) {
  handle_message([&] { group_->on_time(time); });
}

void Session::on_unknown() {
  handle_message([] {});
}

// Renewals are nearly all that an idle engine costs, so it gets only those that it needs.
bool Session::needs_renewal(const PublishCycle& cycle) const {
  return !accepted_ ||
         (cycle.next_renewal && (!cycle.is_idle || *cycle.next_renewal > lease_half_over_));
}

bool Session::serve(const PublishCycle& cycle, bool with_tables) {
  if (Clock::now() - last_message_.load() > longest_silence_) {
    last_message_ = Clock::now();
    const std::string reason = fmt::format("{}: silent for {} s", label_, longest_silence_.count());
    spdlog::warn("{}", reason);
    sink_.disconnect(reason);
    return false;
  }
  const bool lacks_tables = cycle.version != sent_version_;
  if (!(lacks_tables || needs_renewal(cycle)) || !sink_.ready()) return false;
  try {
    if (lacks_tables && with_tables) {
      send(group_->update_for(rank_, sent_version_, cycle.lease));
    } else if (needs_renewal(cycle)) {
      send(group_->renewal(sent_version_, cycle.lease));
    }
  } catch (const std::bad_alloc&) {
    sink_.disconnect(label_ + ": tempod has no memory for its tables");
  }
  return lacks_tables && !with_tables;
}

void Session::send(TableUpdate update) {
  update.protocol = protocol_;
  accepted_ = true;
  sent_version_ = update.version;
  lease_half_over_ = Clock::now() + std::chrono::milliseconds(update.lease_ms / 2);
  sink_.send(update);
}

}  // namespace tempod::inline server
