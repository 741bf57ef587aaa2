#include <catch2/catch.hpp>

#include <csignal>

#include "tests/faults/log_pipe.h"
#include "tests/system/daemon.h"

namespace tempod {

TEST_CASE("tempod serves and stops whether or not its log is read, and a reader gets the end") {
  const bool is_read = GENERATE(true, false);
  faults::LogPipe log;
  if (!is_read) log.fill_up();
  LocalDaemon daemon(program("bin/tempod"));
  // gRPC then logs too, from its own threads.
  daemon.launch({.environment = {"GRPC_VERBOSITY=debug"}, .errors = log.writer()});
  CHECK(daemon.tempoctl({"wait"}).status == 0);
  CHECK(daemon.tempoctl({"mode", "off"}).status == 0);
  CHECK(daemon.stop(SIGTERM) == 0);
  log.drain();
  if (is_read) CHECK_THAT(log.tail(), Catch::Contains("mode off") && Catch::Contains("stopping"));
}

}  // namespace tempod
