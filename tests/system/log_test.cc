#include <catch2/catch.hpp>

#include <csignal>

#include "tests/faults/log_pipe.h"
#include "tests/system/daemon.h"

namespace tempod {

TEST_CASE("tempod serves and stops whether or not its log is read, and a reader gets the end") {
  const bool is_read = GENERATE(true, false);
  const ScratchFolder folder;
  const std::string socket = folder.path("socket");
  faults::LogPipe log;
  if (!is_read) log.clog();
  // gRPC then logs too, from its own threads.
  Process daemon(
      {"/usr/bin/env", "GRPC_VERBOSITY=debug", program("bin/tempod"), "--socket", socket},
      log.writer());
  CHECK(run_process({program("bin/tempoctl"), "wait", "--socket", socket}).status == 0);
  CHECK(run_process({program("bin/tempoctl"), "mode", "off", "--socket", socket}).status == 0);
  daemon.signal(SIGTERM);
  CHECK(daemon.wait() == 0);
  log.drain();
  if (is_read) CHECK_THAT(log.tail(), Catch::Contains("mode off") && Catch::Contains("stopping"));
}

}  // namespace tempod
