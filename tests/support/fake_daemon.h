// Stands in for tempod behind a Client, so that a test can plant any table and see what arrives.
#pragma once

#include <deque>
#include <mutex>
#include <stdexcept>

#include "client/client.h"
#include "proto/base/eventually.h"

namespace tempod {

class FakeDaemon {
 public:
  struct Step {
    std::uint64_t step;
    std::vector<Count> counts;
  };

  // Its address is the launch id, which is how `connect` finds it.
  explicit FakeDaemon(const GroupShape& shape)
      : hello_{"test", std::to_string(reinterpret_cast<std::uintptr_t>(this)), 0, shape} {}

  // The client must end first.
  std::unique_ptr<Client> open_client(std::unique_ptr<Backend> backend,
                                      const ExchangeConfig& exchange_config = {}) {
    auto client =
        std::make_unique<Client>(std::move(backend), connect, Endpoint{}, hello_, exchange_config);
    plant(*client, {});
    return client;
  }

  // Returns once the client holds the rows.
  void plant(const Client& client, std::vector<TableRow> rows,
             std::uint64_t lease_ms = kMaxLeaseMs) {
    send({++version_, lease_ms, std::move(rows), sample_every, wants_times});
    if (!eventually([&] { return client.link().state().version == version_; })) {
      throw std::runtime_error("the client did not take the update");
    }
  }

  void send(TableUpdate update) {
    const std::lock_guard lock(mutex_);
    updates_.push_back(std::move(update));
  }

  void die() { dead_ = true; }

  // Waits until there are at least `count`.
  std::vector<Step> steps(std::size_t count) { return await(steps_, count); }
  std::vector<StepTime> times(std::size_t count) { return await(times_, count); }

  // For what is planted from now on.
  std::uint32_t sample_every = 1;
  bool wants_times = false;

 private:
  template <typename Received>
  Received await(const Received& received, std::size_t count) {
    Received copy;
    eventually([&] {
      const std::lock_guard lock(mutex_);
      copy = received;
      return copy.size() >= count;
    });
    return copy;
  }

  struct Connection final : Transport {
    explicit Connection(FakeDaemon& daemon) : daemon(daemon) {}

    std::optional<TableUpdate> receive() override {
      if (daemon.dead_) throw std::runtime_error("the daemon has died");
      const std::lock_guard lock(daemon.mutex_);
      if (daemon.updates_.empty()) return std::nullopt;
      // This poll may have begun before the placements that the test set ahead of the update.
      held_back = !held_back;
      if (held_back) return std::nullopt;
      TableUpdate update = std::move(daemon.updates_.front());
      daemon.updates_.pop_front();
      return update;
    }
    void send_step(const StepReport& step) override {
      const std::lock_guard lock(daemon.mutex_);
      daemon.steps_.push_back({step.step, {step.counts.begin(), step.counts.end()}});
    }
    void send_time(const StepTime& time) override {
      const std::lock_guard lock(daemon.mutex_);
      daemon.times_.push_back(time);
    }
    void send_placement(int, std::span<const std::int32_t>) override {}
    void send_ack(const Ack&) override {}

    FakeDaemon& daemon;
    bool held_back = false;
  };

  static std::unique_ptr<Transport> connect(const Endpoint&, const Hello& hello) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a plain function has no other way to find us
    return std::make_unique<Connection>(*reinterpret_cast<FakeDaemon*>(std::stoull(hello.launch)));
  }

  const Hello hello_;
  std::uint64_t version_ = 0;
  std::atomic<bool> dead_ = false;
  std::mutex mutex_;
  std::deque<TableUpdate> updates_;
  std::vector<Step> steps_;
  std::vector<StepTime> times_;
};

}  // namespace tempod
