#pragma once

#include <sstream>
#include <stdexcept>

namespace tempod {

// Input that tempod refuses. The message names the cause and, where there is one, the fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw InputError(message.str());
}

inline void require_range(const char* name, long long value, long long low, long long high) {
  if (value < low || value > high) refuse(name, " is ", value, "; it must be ", low, " to ", high);
}

}  // namespace tempod
