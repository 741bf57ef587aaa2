#pragma once

#include <vector>

#include "daemon/model/profile.h"

namespace tempod::inline formats {

// The files of config/profiles/ as they were at build time, in the order of their names.
const std::vector<Profile>& shipped_profiles();

}  // namespace tempod::inline formats
