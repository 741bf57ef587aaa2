#pragma once

#include <string>

namespace tempod {

// The path of something in the build folder, such as "bin/tempod".
inline std::string program(const std::string& name) { return TEMPOD_BINARY_DIR "/" + name; }

}  // namespace tempod
