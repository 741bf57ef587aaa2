// Two network namespaces joined by a wire that the test can slow down or cut. The wire is a thread
// between two TUN devices, because not every kernel has netem.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "proto/base/fd.h"

namespace tempod {

class TwoNodes {
 public:
  static constexpr std::array<const char*, 2> kAddresses{"10.0.0.1", "10.0.0.2"};

  // It takes root.
  static bool available();
  TwoNodes();

  // Processes that `start` starts live on that node.
  void on_node(int node, const std::function<void()>& start) const;

  std::atomic<std::chrono::milliseconds> delay{};  // each way
  std::atomic<bool> cut = false;

 private:
  void carry(const std::stop_token& stop) const;

  Fd home_;
  std::array<Fd, 2> namespaces_, devices_;
  std::jthread wire_;
};

}  // namespace tempod
