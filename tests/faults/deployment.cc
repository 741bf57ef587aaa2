#include "tests/faults/deployment.h"

#include <fmt/core.h>
#include <tempod.h>

#include <csignal>
#include <thread>

#include "tests/support/loopback.h"

namespace tempod::faults {
namespace {

constexpr Milliseconds kPoll{5};

}  // namespace

Deployment::Deployment() : port_(tcp_socket()), address_(loopback_address(reserve_port(port_))) {
  start_daemon();
  engines.emplace_back(EngineSpec{"shm", daemon.socket, TEMPOD_TRANSPORT_SHM, kMostRanks});
  engines.emplace_back(EngineSpec{"grpc", daemon.socket, TEMPOD_TRANSPORT_GRPC});
  engines.emplace_back(EngineSpec{"tcp", "tcp://" + address_, TEMPOD_TRANSPORT_GRPC});
  engines.emplace_back(EngineSpec{"same-tokens", daemon.socket, TEMPOD_TRANSPORT_SHM, 2, true});
  engines.emplace_back(EngineSpec{"reduce", daemon.socket, TEMPOD_TRANSPORT_REDUCE, 2, true});
  await_tables();
}

void Deployment::start_daemon(int errors) {
  daemon.spawn({.config = fmt::format("[groups.{}]\npolicy = 'static'\n", kSlowGroup),
                .flags = {"--listen", address_, "--tls", "off"},
                .errors = errors >= 0 ? errors : log.writer()});
}

void Deployment::end_daemon(int signal) {
  check();
  const int status = daemon.stop(signal);
  if (status != (signal == SIGKILL ? 128 + SIGKILL : 0)) {
    throw std::runtime_error(fmt::format("crash: signal {} gave status {}", signal, status));
  }
}

void Deployment::check() {
  log.drain();
  if (daemon.process) require_alive(*daemon.process, "tempod");
  for (const Engine& engine : engines) engine.check();
}

void Deployment::await(const std::function<std::string()>& missing) {
  for (const auto deadline = Clock::now() + timeout;; std::this_thread::sleep_for(kPoll)) {
    const std::string text = missing();
    if (text.empty() || Clock::now() > deadline) check();
    if (text.empty()) return;
    if (Clock::now() > deadline) throw std::runtime_error(text);
    // Only now and then, since a check costs a system call for each process.
    if (Clock::now().time_since_epoch() / kPoll % 8 == 0) check();
  }
}

void Deployment::run_for(Milliseconds time) {
  for (constexpr Milliseconds kSlice{50}; time > Milliseconds(0); time -= kSlice) {
    if (draw(0, 1) == 0) rebalance(any_engine());
    std::this_thread::sleep_for(std::min(time, kSlice));
    check();
  }
  std::vector<std::uint64_t> before;
  for (const Engine& engine : engines) {
    for (const RankCounters& counters : engine.shared().counters) before.push_back(counters.steps);
  }
  await([&]() -> std::string {
    for (std::size_t at = 0; at < before.size(); ++at) {
      const Engine& engine = engines[at / kMostRanks];
      const int rank = static_cast<int>(at % kMostRanks);
      if (rank >= engine.spec().ranks || !engine.should_step(rank)) continue;
      // Two steps, since the first may have begun before the count was taken.
      if (engine.shared().counters[rank].steps < before[at] + 2) {
        return fmt::format("stall: {} makes no step", engine.name_of(rank));
      }
    }
    return {};
  });
}

Clock::duration Deployment::await_tables(Clock::time_point since) {
  for (Engine& engine : engines) rebalance(engine);
  await([&]() -> std::string {
    for (const Engine& engine : engines) {
      if (const auto rank = engine.unserved_rank(); rank && engine.all_running()) {
        return fmt::format("no tables: {} does not get them back", engine.name_of(*rank));
      }
    }
    return {};
  });
  return Clock::now() - since;
}

}  // namespace tempod::faults
