#pragma once

#include <functional>

namespace tempod {

// Null if `call` succeeds, else why it failed. Every function that Python calls returns this.
const char* guarded(const std::function<void()>& call) noexcept;

}  // namespace tempod
