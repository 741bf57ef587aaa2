#include "tests/faults/deployment.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <tempod.h>

#include <csignal>
#include <thread>

namespace tempod::faults {
namespace {

constexpr Milliseconds kPoll{5};

std::string reserve_loopback_port(const Fd& holder) {
  const int on = 1;
  ::setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  checked(::bind(holder.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  ::getsockname(holder.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

}  // namespace

Deployment::Deployment()
    : port_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)),
      address_(reserve_loopback_port(port_)) {
  folder.write("tempod.toml", fmt::format("[groups.{}]\npolicy = 'static'\n", kSlowGroup));
  start_daemon();
  engines.emplace_back(EngineSpec{"shm", socket, TEMPOD_TRANSPORT_SHM, kMostRanks});
  engines.emplace_back(EngineSpec{"grpc", socket, TEMPOD_TRANSPORT_GRPC});
  engines.emplace_back(EngineSpec{"tcp", "tcp://" + address_, TEMPOD_TRANSPORT_GRPC});
  engines.emplace_back(EngineSpec{"same-tokens", socket, TEMPOD_TRANSPORT_SHM, 2, true});
  engines.emplace_back(EngineSpec{"reduce", socket, TEMPOD_TRANSPORT_REDUCE, 2, true});
  await_tables();
}

void Deployment::start_daemon(int errors) {
  daemon.emplace(
      std::vector<std::string>{program("bin/tempod"), "--socket", socket, "--config",
                               folder.path("tempod.toml"), "--listen", address_, "--tls", "off"},
      errors >= 0 ? errors : log.writer());
}

void Deployment::end_daemon(int signal) {
  check();
  daemon->signal(signal);
  const int status = daemon->wait();
  daemon.reset();
  if (status != (signal == SIGKILL ? 128 + SIGKILL : 0)) {
    throw std::runtime_error(fmt::format("crash: signal {} gave status {}", signal, status));
  }
}

Finished Deployment::tempoctl(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program("bin/tempoctl"));
  arguments.insert(arguments.end(), {"--socket", socket});
  return run_process(arguments);
}

void Deployment::check() {
  log.drain();
  if (daemon) require_alive(*daemon, "tempod");
  for (const Engine& engine : engines) engine.check();
}

void Deployment::await(const std::function<std::string()>& missing) {
  for (const auto deadline = Clock::now() + patience;; std::this_thread::sleep_for(kPoll)) {
    const std::string text = missing();
    if (text.empty() || Clock::now() > deadline) check();
    if (text.empty()) return;
    if (Clock::now() > deadline) throw std::runtime_error(text);
    // It costs a system call for each process.
    if (Clock::now().time_since_epoch() / kPoll % 8 == 0) check();
  }
}

void Deployment::hold(Milliseconds time) {
  for (constexpr Milliseconds kSlice{50}; time > Milliseconds(0); time -= kSlice) {
    if (draw(0, 1) == 0) rebalance(any_engine());
    std::this_thread::sleep_for(std::min(time, kSlice));
    check();
  }
  std::vector<std::uint64_t> before;
  for (const Engine& engine : engines) {
    for (const Score& score : engine.board().scores) before.push_back(score.steps);
  }
  await([&]() -> std::string {
    for (std::size_t at = 0; at < before.size(); ++at) {
      const Engine& engine = engines[at / kMostRanks];
      const int rank = static_cast<int>(at % kMostRanks);
      if (rank >= engine.spec().ranks || !engine.should_step(rank)) continue;
      // The first may have begun earlier.
      if (engine.board().scores[rank].steps < before[at] + 2) {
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
      if (const auto rank = engine.unserved_rank(); rank && engine.is_whole()) {
        return fmt::format("no tables: {} does not get them back", engine.name_of(*rank));
      }
    }
    return {};
  });
  return Clock::now() - since;
}

}  // namespace tempod::faults
