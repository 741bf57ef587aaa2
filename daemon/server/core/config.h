#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/model/cost.h"
#include "daemon/model/policy.h"

namespace tempod {

struct GroupConfig {
  std::optional<Policy> policy;
  std::optional<Cost> cost;
  std::vector<double> speeds;
};

struct Config {
  std::string socket;  // empty for the default
  std::string log_level = "info";
  int solver_threads = 2;
  std::chrono::milliseconds refresh{200};
  std::chrono::milliseconds lease{1000};
  Policy policy = Policy::kTempo;
  Cost cost = kDefaultCost;
  std::map<std::string, GroupConfig> groups;
};

}  // namespace tempod
