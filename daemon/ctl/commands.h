#pragma once

#include "daemon/cli/command_line.h"

namespace tempod {

Command solve_command();
Command replay_command();

}  // namespace tempod
