#pragma once

#include <chrono>
#include <thread>

namespace tempod {

// Polls until `holds` is true; returns false on timeout. The default allows for a loaded machine.
template <typename Condition>
bool eventually(Condition holds, std::chrono::milliseconds timeout = std::chrono::seconds(20)) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace tempod
