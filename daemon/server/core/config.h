#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/model/policy.h"
#include "daemon/model/profile.h"

namespace tempod {

struct GroupConfig {
  std::optional<Policy> policy;
  std::optional<Profile> profile;
  std::vector<double> speeds;
};

struct Config {
  std::string socket;  // empty for the default
  std::string log_level = "info";
  int solver_threads = 2;
  std::chrono::milliseconds refresh{200};
  std::chrono::milliseconds lease{1000};
  Policy policy = Policy::kTempo;
  std::optional<Profile> profile;  // if set, no matching is done
  std::vector<Profile> known_profiles;
  std::map<std::string, GroupConfig> groups;
};

}  // namespace tempod
