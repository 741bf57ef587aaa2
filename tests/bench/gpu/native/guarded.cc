#include "tests/bench/gpu/native/guarded.h"

#include <array>
#include <cstdio>
#include <exception>

namespace tempod {

const char* guarded(const std::function<void()>& call) noexcept {
  thread_local std::array<char, 512> message{};
  try {
    call();
    return nullptr;
  } catch (const std::exception& error) {
    std::snprintf(message.data(), message.size(), "%s", error.what());
    return message.data();
  }
}

}  // namespace tempod
