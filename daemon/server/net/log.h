// tempod's log. One thread does the writing, so that a reader that stalls holds
// up no table. The oldest lines are lost when more than kMostWaitingLines wait.
#pragma once

#include <spdlog/logger.h>

namespace tempod::inline server {

class Log {
 public:
  static constexpr int kMostWaitingLines = 1024;

  // From now on spdlog, gRPC and protobuf write to the sinks of `direct`. The thread inherits the
  // caller's signal mask.
  explicit Log(const spdlog::logger& direct);
  Log(const Log&) = delete;
  // Gives the reader a second for the last lines, and ends the process if it is stuck.
  ~Log();
};

}  // namespace tempod::inline server
