// A cost profile, for people.
#pragma once

#include <string>

#include "daemon/model/profile.h"

namespace tempod::inline ctl {

// What is known of it, as in "NVIDIA H200, fp8, experts of 7168 x 2048, deepgemm"; may be empty.
std::string describe(const Hardware& hardware);

// Its name, origin and hardware, and a table of its constants.
std::string profile_text(const Profile& profile);

}  // namespace tempod::inline ctl
