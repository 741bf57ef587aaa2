// One connected rank, whatever its transport.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "daemon/server/core/group.h"
#include "daemon/server/core/rate_limit.h"

namespace tempod::inline server {

class GroupRegistry;

// Sends updates to one rank over its transport. The publisher thread calls it, so no call may wait.
class UpdateSink {
 public:
  virtual ~UpdateSink() = default;
  // False while the last update is still on its way. The next one then holds all that changed.
  virtual bool ready() = 0;
  virtual void send(const TableUpdate& update) = 0;
  // Ends the connection. Its owner destroys the session afterwards.
  virtual void disconnect(const std::string& reason) = 0;
};

// What one cycle of the publisher thread has for a group's ranks.
struct PublishCycle {
  std::uint64_t version = 0;
  std::chrono::milliseconds lease{};
  std::optional<Clock::time_point> next_renewal;  // set only if this cycle renews leases
  bool is_idle = false;
};

class Session {
 public:
  // Several times what a client sends when its engine never pauses between steps.
  static constexpr int kMaxMessagesPerSecond = 25'000;

  // Refuses a hello that cannot be served. `sink` must outlive the session.
  Session(GroupRegistry& registry, const Hello& hello, const Caller& caller, const char* transport,
          UpdateSink& sink);
  Session(const Session&) = delete;
  ~Session();

  // These refuse bad input, with the rank's name in the message.
  void on_placement(int layer, std::span<const std::int32_t> phy2log);
  void on_step(const StepReport& step, std::size_t network_bytes = 0);
  void on_ack(const Ack& ack);
  void on_time(const StepTime& time);
  // A kind of message that only newer clients know. It counts as a heartbeat.
  void on_unknown();

  // For the publisher: sends new tables or renews the lease if either is due, or disconnects a rank
  // that has gone silent. Without `with_tables` it defers new tables, and returns true if there
  // were any.
  bool serve(const PublishCycle& cycle, bool with_tables);

 private:
  template <typename Call>
  void handle_message(Call call);
  void send(TableUpdate update);
  bool needs_renewal(const PublishCycle& cycle) const;

  GroupRegistry& registry_;
  UpdateSink& sink_;
  const int rank_;
  const std::uint32_t protocol_;
  const std::string label_;
  const std::chrono::seconds longest_silence_;
  std::atomic<Clock::time_point> last_message_;
  RateLimit messages_{kMaxMessagesPerSecond};
  bool accepted_ = false;  // the first update tells the rank that it is accepted
  std::uint64_t sent_version_ = GroupTables::kEmptyVersion;
  Clock::time_point lease_half_over_;
  std::shared_ptr<Group> group_;
};

}  // namespace tempod::inline server
