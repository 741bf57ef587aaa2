#include "tests/bench/load/measure.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <thread>

#include "daemon/solver/forecast/plan.h"
#include "proto/base/eventually.h"

namespace tempod::load {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

struct Wire {
  double sent_mb = 0, received_mb = 0;
};

Wire on_own_sockets() {
  Wire wire;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(std::stoi(entry.path().filename()), IPPROTO_TCP, TCP_INFO, &info, &size) ==
        0) {
      wire.sent_mb += info.tcpi_bytes_acked * 1e-6;
      wire.received_mb += info.tcpi_bytes_received * 1e-6;
    }
  }
  return wire;
}

class StatusWatcher {
 public:
  explicit StatusWatcher(const Daemon& daemon)
      : slowest_(std::async(std::launch::async, [this, &daemon] { return watch(daemon); })) {}
  StatusWatcher(const StatusWatcher&) = delete;
  ~StatusWatcher() { stopping_ = true; }

  // Returns the slowest answer's time.
  Clock::duration stop() {
    stopping_ = true;
    return slowest_.get();
  }

 private:
  Clock::duration watch(const Daemon& daemon) const {
    Clock::duration slowest{};
    while (!stopping_) {
      const auto start = Clock::now();
      daemon.progress();
      daemon.scrape();
      slowest = std::max(slowest, Clock::now() - start);
      std::this_thread::sleep_until(start + 1s);
    }
    return slowest;
  }

  std::atomic<bool> stopping_ = false;
  std::future<Clock::duration> slowest_;
};

// Follows tempod's rule: a size class is due after each kRefreshBatches of its steps.
class RefreshWatch {
 public:
  explicit RefreshWatch(Measurement& measured) : measured_(measured) {}

  void on_step(int size_class, Clock::time_point began) {
    SizeClass& own = classes_[size_class];
    if (++own.steps % kRefreshBatches != 0) return;
    ++measured_.refreshes;
    own.due = began;
    own.entry.reset();
  }

  void on_rows(SizeClasses changed) {
    for (int size_class = 0; size_class < kSizeClasses; ++size_class) {
      if (!changed[size_class]) continue;
      SizeClass& own = classes_[size_class];
      auto& times =
          own.steps < 2 * kRefreshBatches ? measured_.first_refresh_ms : measured_.refresh_ms;
      if (!own.entry) own.entry = times.size();
      times.resize(std::max(times.size(), *own.entry + 1));
      times[*own.entry] = 1e3 * Seconds(Clock::now() - own.due).count();
    }
  }

 private:
  struct SizeClass {
    int steps = 0;
    Clock::time_point due;
    std::optional<std::size_t> entry;  // of its latest refresh, once rows have come
  };

  Measurement& measured_;
  std::array<SizeClass, kSizeClasses> classes_;
};

// Returns how many steps it made. An engine that falls far behind does not catch up.
int play(Launch& launch, const Pace& pace, Clock::time_point& next_step, Clock::time_point end,
         RefreshWatch& watch) {
  int steps = 0;
  for (auto now = Clock::now(); now < end; now = Clock::now()) {
    if (now >= next_step) {
      watch.on_step(launch.step(), now);
      next_step = std::max(next_step + Clock::duration(1s) / pace.steps_per_second, now - 100ms);
      ++steps;
    }
    watch.on_rows(launch.exchange());
    std::this_thread::sleep_until(std::min(next_step, now + pace.poll));
  }
  return steps;
}

}  // namespace

Measurement measure(const DaemonOptions& daemon_plan, const LaunchOptions& launch_plan,
                    const Pace& pace) {
  Measurement measured;
  const CountPool pool(launch_plan.sizes);
  const Daemon daemon(daemon_plan);
  Launch launch(launch_plan, daemon, pool, measured.leases);
  if (!eventually([&] { return launch.exchange(), launch.accepted(); })) {
    refuse("tempod does not accept every rank");
  }

  std::optional<StatusWatcher> watcher;
  if (pace.watched) watcher.emplace(daemon);
  RefreshWatch watch(measured);
  auto next_step = pace.steps_per_second > 0 ? Clock::now() : Clock::time_point::max();
  if (pace.warm_up > 0s) {
    play(launch, pace, next_step, Clock::now() + pace.warm_up / 2, watch);
    launch.rebalance();
    play(launch, pace, next_step, Clock::now() + pace.warm_up / 2, watch);
  }

  const Progress progress_before = daemon.progress();
  const Usage usage_before = daemon.usage();
  const int sent_steps_before = launch.steps_sent();
  const std::clock_t own_before = std::clock();
  const Wire wire_before = on_own_sockets();
  const double nodes = static_cast<double>(launch_plan.ranks) / kRanksPerNode;
  const auto start = Clock::now();
  Wire wire = wire_before;
  int steps = 0;
  for (auto second = 1s; second <= pace.measured; ++second) {
    steps += play(launch, pace, next_step, start + second, watch);
    const double sent_before = std::exchange(wire, on_own_sockets()).sent_mb;
    measured.busiest_second_mb =
        std::max(measured.busiest_second_mb, (wire.sent_mb - sent_before) / nodes);
  }
  const double seconds = Seconds(Clock::now() - start).count();
  const Usage usage = daemon.usage();
  measured.own_core_percent =
      100.0 * static_cast<double>(std::clock() - own_before) / CLOCKS_PER_SEC / seconds;
  measured.steps_sent = launch.steps_sent() - sent_steps_before;
  measured.progress = daemon.progress();
  if (watcher) measured.slowest_status_ms = watcher->stop() / 1.0ms;
  measured.progress.steps_recorded -= progress_before.steps_recorded;
  measured.steps_per_second = steps / seconds;
  measured.core_percent = 100 * (usage.cpu_seconds - usage_before.cpu_seconds) / seconds;
  measured.peak_mb = usage.peak_mb;
  measured.sent_mb_per_s = (wire.sent_mb - wire_before.sent_mb) / nodes / seconds;
  measured.received_mb_per_s = (wire.received_mb - wire_before.received_mb) / nodes / seconds;
  std::ranges::sort(measured.refresh_ms);
  std::ranges::sort(measured.first_refresh_ms);
  return measured;
}

}  // namespace tempod::load
