#include "tests/faults/engine.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>

namespace tempod::faults {

void require_alive(const Process& process, const std::string& name) {
  siginfo_t end{};
  checked(::waitid(P_PID, process.pid(), &end, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (end.si_pid == 0) return;
  throw std::runtime_error(fmt::format("crash: {} ended with {} {}", name,
                                       end.si_code == CLD_EXITED ? "status" : "signal",
                                       end.si_status));
}

Engine::Engine(EngineSpec spec)
    : spec_(std::move(spec)), memory_(checked(::memfd_create("state", MFD_CLOEXEC), "memfd")) {
  checked(::ftruncate(memory_.get(), sizeof(SharedState)), "cannot size the shared state");
  shared_ = map_shared_state(memory_);
  relaunch();
}

std::string Engine::name_of(int rank) const {
  return fmt::format("rank {} of {}", rank, spec_.name);
}

void Engine::start(int rank) {
  ranks_[rank].emplace(std::vector{
      program("tests/faults/fault_rank"), fmt::format("/proc/{}/fd/{}", ::getpid(), memory_.get()),
      spec_.socket, spec_.name, launch(), std::to_string(rank), std::to_string(spec_.ranks),
      std::to_string(spec_.transport), std::to_string(spec_.same_tokens ? spec_.ranks : 1)});
}

void Engine::kill(int rank) {
  check();
  ranks_[rank].reset();
  shared_->counters[rank].served = 0;
  shared_->counters[rank].layers_searched = 0;
}

void Engine::pause(int rank) {
  ++shared_->commands[rank].pauses;
  ranks_[rank]->signal(SIGSTOP);
}

void Engine::resume(int rank) {
  ranks_[rank]->signal(SIGCONT);
  ++shared_->commands[rank].pauses;
}

void Engine::relaunch() {
  for (int rank = 0; rank < spec_.ranks; ++rank) kill(rank);
  pthread_barrierattr_t across_processes;
  ::pthread_barrierattr_init(&across_processes);
  ::pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
  ::pthread_barrier_init(&shared_->collective.barrier, &across_processes, spec_.ranks);
  ++launch_;
  for (int rank = 0; rank < spec_.ranks; ++rank) start(rank);
}

void Engine::rebalance(int layer, std::uint32_t seed) {
  shared_->placement_seeds[layer] = seed;
  ++shared_->rebalances;
}

bool Engine::is_running(int rank) const {
  return ranks_[rank] && shared_->commands[rank].pauses % 2 == 0;
}

bool Engine::all_running() const {
  for (int rank = 0; rank < spec_.ranks; ++rank) {
    if (!is_running(rank)) return false;
  }
  return true;
}

bool Engine::should_step(int rank) const {
  return spec_.same_tokens ? all_running() : is_running(rank);
}

std::optional<int> Engine::unserved_rank() const {
  for (int rank = 0; rank < spec_.ranks; ++rank) {
    if (shared_->counters[rank].served != shared_->rebalances) return rank;
  }
  return std::nullopt;
}

void Engine::check() const {
  for (int rank = 0; rank < spec_.ranks; ++rank) {
    try {
      if (ranks_[rank]) require_alive(*ranks_[rank], name_of(rank));
    } catch (const std::runtime_error&) {
      const RankCounters& counters = shared_->counters[rank];
      if (!counters.failed) throw;
      throw std::runtime_error(fmt::format("{} ({})", counters.failure.data(), name_of(rank)));
    }
  }
}

}  // namespace tempod::faults
