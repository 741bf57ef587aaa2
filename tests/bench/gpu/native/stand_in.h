// Stands in for tempod through a long run. Unlike the tests' FakeDaemon it never falls silent,
// which would send the client back to its baseline, and it keeps only the latest step.
#pragma once

#include <mutex>
#include <utility>

#include "client/transport.h"

namespace tempod {

class StandIn {
 public:
  struct Arrivals {
    std::int64_t steps = 0;
    std::vector<Count> latest_counts = {};
  };

  // Its address, which is how `connect` finds it.
  std::string launch_id() const { return std::to_string(reinterpret_cast<std::uintptr_t>(this)); }

  static std::unique_ptr<Transport> connect(const Endpoint&, const Hello& hello) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a plain function has no other way to find us
    return std::make_unique<Connection>(*reinterpret_cast<StandIn*>(std::stoull(hello.launch)));
  }

  // Returns the rows' version. The client must have taken the earlier ones.
  std::uint64_t publish(std::vector<TableRow> rows) {
    const std::lock_guard lock(mutex_);
    unsent_ = std::move(rows);
    return ++version_;
  }

  Arrivals arrivals() const {
    const std::lock_guard lock(mutex_);
    return arrivals_;
  }

 private:
  struct Connection final : Transport {
    explicit Connection(StandIn& daemon) : daemon(daemon) {}

    std::optional<TableUpdate> receive() override {
      const std::lock_guard lock(daemon.mutex_);
      return TableUpdate{daemon.version_, kMaxLeaseMs, std::exchange(daemon.unsent_, {})};
    }
    void send_step(const StepReport& step) override {
      const std::lock_guard lock(daemon.mutex_);
      ++daemon.arrivals_.steps;
      daemon.arrivals_.latest_counts.assign(step.counts.begin(), step.counts.end());
    }
    void send_placement(int, std::span<const std::int32_t>) override {}
    void send_ack(const Ack&) override {}
    void send_time(const StepTime&) override {}

    StandIn& daemon;
  };

  mutable std::mutex mutex_;
  std::uint64_t version_ = 0;
  std::vector<TableRow> unsent_;
  Arrivals arrivals_;
};

}  // namespace tempod
