// One connected rank, whatever its transport.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "daemon/server/core/group.h"
#include "daemon/server/core/rate_limit.h"

namespace tempod::inline server {

class Hub;

// The way back to a rank. The hub's thread calls it, and no call may wait.
class Outlet {
 public:
  virtual ~Outlet() = default;
  // False while the last update is still on its way. The next one then holds all that changed.
  virtual bool ready() = 0;
  virtual void send(const TableUpdate& update) = 0;
  // Ends the connection. Its owner destroys the session afterwards.
  virtual void dismiss(const std::string& reason) = 0;
};

// What the hub's thread has for a group's ranks.
struct Round {
  std::uint64_t version = 0;
  std::chrono::milliseconds lease{};
  std::optional<Clock::time_point> next_renewal;  // only in a round that renews leases
  bool is_idle = false;
};

class Session {
 public:
  // Several times what a client can send that steps without a pause.
  static constexpr int kMaxMessagesPerSecond = 25'000;

  // Refuses a hello that cannot be served. The outlet is in use from here to the destructor.
  Session(Hub& hub, const Hello& hello, const Caller& caller, const char* transport,
          Outlet& outlet);
  Session(const Session&) = delete;
  ~Session();

  // A refusal names the rank.
  void on_placement(int layer, std::span<const std::int32_t> phy2log);
  void on_step(const StepReport& step, std::size_t network_bytes = 0);
  void on_ack(const Ack& ack);
  void on_time(const StepTime& time);
  // A newer client's addition.
  void on_unknown();

  // For the hub: sends new tables or renews the lease, if either is due, or dismisses a rank that
  // has gone silent. Returns whether tables were held back, which `with_tables` false asks for.
  bool serve(const Round& round, bool with_tables);

 private:
  template <typename Call>
  void hear(Call call);
  void send(TableUpdate update);
  bool needs_renewal(const Round& round) const;

  Hub& hub_;
  Outlet& outlet_;
  const int rank_;
  const std::uint32_t protocol_;
  const std::string label_;
  const std::chrono::seconds longest_silence_;
  std::atomic<Clock::time_point> last_heard_;
  RateLimit messages_{kMaxMessagesPerSecond};
  bool accepted_ = false;  // by its first update
  std::uint64_t sent_version_ = TableBoard::kEmptyVersion;
  Clock::time_point lease_half_over_;
  std::shared_ptr<Group> group_;
};

}  // namespace tempod::inline server
