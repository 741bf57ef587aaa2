// Faults of a process: its death, a pause, stray writes to its memory, and a router that drifts.
#include <tempod.h>

#include <csignal>

#include "tests/faults/faults.h"

namespace tempod::faults {
namespace {

// Mostly within a lease, often past it, and now and then past the 10 s after which either side
// gives the other up.
Milliseconds length_of_pause(Deployment& site) {
  const int kind = site.draw(0, 19);
  if (kind == 0) return Milliseconds(site.draw(9'500, 12'000));
  return Milliseconds(kind < 8 ? site.draw(900, 1'500) : site.draw(0, 500));
}

Clock::duration replace_daemon(Deployment& site, int signal) {
  site.end_daemon(signal);
  if (site.draw(0, 3) == 0) {  // one that dies while it starts, or while ranks join
    site.start_daemon();
    site.hold(Milliseconds(site.draw(0, 150)));
    site.end_daemon(SIGKILL);
  }
  site.hold(Milliseconds(site.draw(0, 500)));
  const auto start = Clock::now();
  site.start_daemon();
  return site.await_tables(start);
}

Clock::duration write_garbage(Deployment& site, Garbage target) {
  Engine* engine = nullptr;
  do {
    engine = &site.any_engine();
  } while (engine->spec().name == "grpc" || engine->spec().name == "tcp");
  const int rank = engine->spec().same_tokens ? 0 : site.draw(0, engine->spec().ranks - 1);
  Board& board = engine->board();
  const std::uint64_t before = board.scores[rank].scribbles;
  board.orders[rank].garbage_seed = site.random();
  board.orders[rank].garbage = target;
  board.restless = true;
  site.await([&] { return board.scores[rank].scribbles > before ? "" : "no segment was found"; });
  site.rebalance(*engine);
  site.hold(Milliseconds(site.draw(0, 400)));
  board.orders[rank].garbage = Garbage::kNone;
  board.restless = false;
  return site.await_tables();
}

}  // namespace

Clock::duration kill_daemon(Deployment& site) { return replace_daemon(site, SIGKILL); }

Clock::duration restart_daemon(Deployment& site) { return replace_daemon(site, SIGTERM); }

Clock::duration stop_daemon(Deployment& site) {
  site.daemon->signal(SIGSTOP);
  site.hold(length_of_pause(site));
  site.daemon->signal(SIGCONT);
  return site.await_tables();
}

// Ranks that wait for each other can only start again together.
Clock::duration kill_rank(Deployment& site) {
  Engine& engine = site.any_engine();
  const int rank = site.draw(0, engine.spec().ranks - 1);
  engine.kill(rank);
  const auto others = site.await_tables();
  site.hold(Milliseconds(site.draw(0, 200)));
  const auto start = Clock::now();
  if (site.draw(0, 2) == 0 || engine.spec().same_tokens) {
    engine.relaunch();
  } else {
    engine.start(rank);
  }
  return std::max(others, site.await_tables(start));
}

Clock::duration stop_rank(Deployment& site) {
  Engine& engine = site.any_engine();
  const int rank = site.draw(0, engine.spec().ranks - 1);
  engine.pause(rank);
  site.hold(length_of_pause(site));
  const auto others = site.await_tables();
  engine.resume(rank);
  return std::max(others, site.await_tables());
}

Clock::duration garbage_for_daemon(Deployment& site) {
  return write_garbage(site, Garbage::kForDaemon);
}

Clock::duration garbage_for_rank(Deployment& site) {
  return write_garbage(site, Garbage::kForRank);
}

// The ranks check for themselves that they pick alike again from the next exchange on.
Clock::duration stray_ids(Deployment& site) {
  Engine* engine = nullptr;
  do {
    engine = &site.any_engine();
  } while (!engine->spec().same_tokens);
  Board& board = engine->board();
  site.await([&] { return board.scores[0].layers_searched > 0 ? "" : "no layer is searched"; });
  board.strays = true;
  site.await([&] {
    const bool latched = board.scores[0].same_step == TEMPOD_SAME_STEP_LATCHED &&
                         board.scores[1].same_step == TEMPOD_SAME_STEP_LATCHED;
    return latched ? "" : "ranks whose ids differ are not latched";
  });
  const Clock::duration recovery = site.await_tables();
  site.hold(Milliseconds(site.draw(0, 400)));
  expect(board.scores[0].layers_searched == 0, "a latched group searches");
  site.await([&] {
    const bool is_told = site.tempoctl({"status"}).output.find("latched") != std::string::npos;
    return is_told ? "" : "status does not tell of the latch";
  });
  board.strays = false;
  engine->relaunch();
  site.await_tables();
  return recovery;
}

}  // namespace tempod::faults
