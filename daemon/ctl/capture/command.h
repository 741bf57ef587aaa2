#pragma once

#include "daemon/formats/command_line/command_line.h"

namespace tempod::inline ctl {

Command capture_command();

}  // namespace tempod::inline ctl
