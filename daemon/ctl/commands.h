#pragma once

#include "daemon/cli/command_line.h"

namespace tempod {}  // namespace tempod
