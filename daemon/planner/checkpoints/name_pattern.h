#pragma once

#include <fnmatch.h>

#include <string>

namespace tempod::inline planner {

// `pattern` is a shell's, with @(one|other) and ?(optional).
inline bool fits_pattern(const std::string& name, const char* pattern) {
  return ::fnmatch(pattern, name.c_str(), FNM_EXTMATCH) == 0;
}

}  // namespace tempod::inline planner
