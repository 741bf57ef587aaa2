// tempod's command line, which overrides its configuration file.
#pragma once

#include <string>

#include "daemon/server/core/config.h"

namespace tempod::inline server {

struct Flags {
  std::string config;
  std::string socket;
  std::string listen;
  std::string tls;
  std::string metrics;
  std::string profile;
  bool check_config = false;
};

// Reads every file that tempod would use, and refuses what it could not start with.
Config config_for(const Flags& flags);

// Refuses `next` if it changes what only a restart can.
void check_reloadable(const Config& running, const Config& next);

}  // namespace tempod::inline server
