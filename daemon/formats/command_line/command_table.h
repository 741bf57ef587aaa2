#pragma once

#include <string>

#include "daemon/formats/command_line/command_line.h"

namespace tempod::inline formats {

// A program's commands and options as JSON. deploy/manual makes the man pages and the shells'
// completion from it, and is its only reader.
std::string command_table(const Command& program);

}  // namespace tempod::inline formats
