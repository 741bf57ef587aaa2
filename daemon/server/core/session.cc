#include "daemon/server/core/session.h"

#include <spdlog/spdlog.h>

#include "daemon/server/core/hub.h"

namespace tempod::inline server {
namespace {

// Well above the pause of a rebalance, which is not a death.
constexpr std::chrono::seconds kLongestSilence{10};
// Silence is the only sign of a partition, and a rank cannot return until its old seat is free.
constexpr std::chrono::seconds kLongestTcpSilence{4};

std::string label_of(const Hello& hello) {
  hello.validate();
  return fmt::format("rank {} of {} (launch {})", hello.rank, hello.group, hello.launch);
}

}  // namespace

template <typename Call>
void Session::hear(Call call) {
  last_heard_ = Clock::now();
  try {
    if (!messages_.admit(last_heard_)) {
      refuse("it sends more than ", kMaxMessagesPerSecond, " messages a second");
    }
    call();
  } catch (const InputError& error) {
    refuse(label_, ": ", error.what());
  }
}

Session::Session(Hub& hub, const Hello& hello, const Caller& caller, const char* transport,
                 Outlet& outlet)
    : hub_(hub),
      outlet_(outlet),
      rank_(hello.rank),
      protocol_(hello.protocol),
      label_(label_of(hello)),
      longest_silence_(caller.uid ? kLongestSilence : kLongestTcpSilence) {
  hear([&] { group_ = hub.join(hello, caller, transport); });
  hub.serve(*this, *group_, rank_);
  spdlog::debug("{} joined by {}", label_, transport);
}

Session::~Session() {
  hub_.forget(*group_, rank_);
  group_->leave(rank_);
  spdlog::debug("{} left", label_);
}

void Session::on_placement(int layer, std::span<const std::int32_t> phy2log) {
  hear([&] { group_->on_placement(rank_, layer, phy2log); });
}

void Session::on_step(const StepReport& step, std::size_t network_bytes) {
  hear([&] { group_->on_step(rank_, step, network_bytes); });
}

void Session::on_ack(const Ack& ack) {
  hear([&] { group_->on_ack(rank_, ack); });
}

void Session::on_time(const StepTime& time) {
  hear([&] { group_->on_time(time); });
}

void Session::on_unknown() {
  hear([] {});
}

// Renewals are nearly all that an idle engine costs, so it gets only those that it needs.
bool Session::needs_renewal(const Round& round) const {
  return !accepted_ ||
         (round.next_renewal && (!round.is_idle || *round.next_renewal > lease_half_over_));
}

bool Session::serve(const Round& round, bool with_tables) {
  if (Clock::now() - last_heard_.load() > longest_silence_) {
    last_heard_ = Clock::now();
    const std::string reason = fmt::format("{}: silent for {} s", label_, longest_silence_.count());
    spdlog::warn("{}", reason);
    outlet_.dismiss(reason);
    return false;
  }
  const bool lacks_tables = round.version != sent_version_;
  if (!(lacks_tables || needs_renewal(round)) || !outlet_.ready()) return false;
  if (lacks_tables && with_tables) {
    send(group_->update_for(rank_, sent_version_, round.lease));
  } else if (needs_renewal(round)) {
    send(group_->renewal(sent_version_, round.lease));
  }
  return lacks_tables && !with_tables;
}

void Session::send(TableUpdate update) {
  update.protocol = protocol_;
  accepted_ = true;
  sent_version_ = update.version;
  lease_half_over_ = Clock::now() + std::chrono::milliseconds(update.lease_ms / 2);
  outlet_.send(update);
}

}  // namespace tempod::inline server
