#pragma once

#include "daemon/cli/command_line.h"

namespace tempod {

Command solve_command();

}  // namespace tempod
