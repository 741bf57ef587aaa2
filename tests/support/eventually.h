#pragma once

#include <chrono>
#include <thread>

namespace tempod {

// Whether `holds` comes true in time. The default is patient, for a loaded machine.
template <typename Condition>
bool eventually(Condition holds, std::chrono::milliseconds patience = std::chrono::seconds(20)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace tempod
