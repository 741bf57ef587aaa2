// Faults of a process: its death, a pause, stray writes to its memory, and a router that drifts.
#include <tempod.h>

#include <csignal>

#include "tests/faults/faults.h"

namespace tempod::faults {
namespace {

// Mostly within a lease, often past it, and now and then past the 10 s after which either side
// gives the other up.
Milliseconds length_of_pause(Deployment& deployment) {
  const int kind = deployment.draw(0, 19);
  if (kind == 0) return Milliseconds(deployment.draw(9'500, 12'000));
  return Milliseconds(kind < 8 ? deployment.draw(900, 1'500) : deployment.draw(0, 500));
}

Clock::duration replace_daemon(Deployment& deployment, int signal) {
  deployment.end_daemon(signal);
  if (deployment.draw(0, 3) == 0) {  // one that dies while it starts, or while ranks join
    deployment.start_daemon();
    deployment.run_for(Milliseconds(deployment.draw(0, 150)));
    deployment.end_daemon(SIGKILL);
  }
  deployment.run_for(Milliseconds(deployment.draw(0, 500)));
  const auto start = Clock::now();
  deployment.start_daemon();
  return deployment.await_tables(start);
}

Clock::duration write_garbage(Deployment& deployment, Garbage target) {
  Engine* engine = nullptr;
  do {
    engine = &deployment.any_engine();
  } while (engine->spec().name == "grpc" || engine->spec().name == "tcp");
  const int rank = engine->spec().same_tokens ? 0 : deployment.draw(0, engine->spec().ranks - 1);
  SharedState& shared = engine->shared();
  const std::uint64_t before = shared.counters[rank].corruptions;
  shared.commands[rank].garbage_seed = deployment.random();
  shared.commands[rank].garbage = target;
  shared.acts_between_steps = true;
  deployment.await(
      [&] { return shared.counters[rank].corruptions > before ? "" : "no segment was found"; });
  deployment.rebalance(*engine);
  deployment.run_for(Milliseconds(deployment.draw(0, 400)));
  shared.commands[rank].garbage = Garbage::kNone;
  shared.acts_between_steps = false;
  return deployment.await_tables();
}

}  // namespace

Clock::duration kill_daemon(Deployment& deployment) { return replace_daemon(deployment, SIGKILL); }

Clock::duration restart_daemon(Deployment& deployment) {
  return replace_daemon(deployment, SIGTERM);
}

Clock::duration stop_daemon(Deployment& deployment) {
  deployment.daemon.process->signal(SIGSTOP);
  deployment.run_for(length_of_pause(deployment));
  deployment.daemon.process->signal(SIGCONT);
  return deployment.await_tables();
}

// Ranks that wait for each other can only start again together.
Clock::duration kill_rank(Deployment& deployment) {
  Engine& engine = deployment.any_engine();
  const int rank = deployment.draw(0, engine.spec().ranks - 1);
  engine.kill(rank);
  const auto others = deployment.await_tables();
  deployment.run_for(Milliseconds(deployment.draw(0, 200)));
  const auto start = Clock::now();
  if (deployment.draw(0, 2) == 0 || engine.spec().same_tokens) {
    engine.relaunch();
  } else {
    engine.start(rank);
  }
  return std::max(others, deployment.await_tables(start));
}

Clock::duration stop_rank(Deployment& deployment) {
  Engine& engine = deployment.any_engine();
  const int rank = deployment.draw(0, engine.spec().ranks - 1);
  engine.pause(rank);
  deployment.run_for(length_of_pause(deployment));
  const auto others = deployment.await_tables();
  engine.resume(rank);
  return std::max(others, deployment.await_tables());
}

Clock::duration garbage_for_daemon(Deployment& deployment) {
  return write_garbage(deployment, Garbage::kForDaemon);
}

Clock::duration garbage_for_rank(Deployment& deployment) {
  return write_garbage(deployment, Garbage::kForRank);
}

// The ranks check for themselves that they pick alike again from the next exchange on.
Clock::duration stray_ids(Deployment& deployment) {
  Engine* engine = nullptr;
  do {
    engine = &deployment.any_engine();
  } while (!engine->spec().same_tokens);
  SharedState& shared = engine->shared();
  deployment.await(
      [&] { return shared.counters[0].layers_searched > 0 ? "" : "no layer is searched"; });
  shared.ids_differ = true;
  deployment.await([&] {
    const bool latched = shared.counters[0].same_step == TEMPOD_SAME_STEP_LATCHED &&
                         shared.counters[1].same_step == TEMPOD_SAME_STEP_LATCHED;
    return latched ? "" : "ranks whose ids differ are not latched";
  });
  const Clock::duration recovery = deployment.await_tables();
  deployment.run_for(Milliseconds(deployment.draw(0, 400)));
  expect(shared.counters[0].layers_searched == 0, "a latched group searches");
  deployment.await([&] {
    const bool is_told =
        deployment.daemon.tempoctl({"status"}).output.find("latched") != std::string::npos;
    return is_told ? "" : "status does not tell of the latch";
  });
  shared.ids_differ = false;
  engine->relaunch();
  deployment.await_tables();
  return recovery;
}

}  // namespace tempod::faults
