#pragma once

#include <string>

#include "daemon/server/core/config.h"

namespace tempod::inline server {

// Reads TOML; config/tempod.toml shows every key. Refuses an unknown key, so that a typo is not
// taken for a default.
Config read_config_file(const std::string& path);

}  // namespace tempod::inline server
