#pragma once

#include <optional>
#include <string>

#include "daemon/replay/scenario.h"

namespace tempod {

struct DemoSettings {
  ScenarioOptions scenario;
  std::string transport = "shm";
  bool json = false;
  // Set only for the engine processes that the demo starts.
  std::optional<int> engine_rank;
  std::string socket;
};

}  // namespace tempod
