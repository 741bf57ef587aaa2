// Stand-ins for device.cuh, so that the tests themselves can be tried without a GPU.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "kernels/backend.h"
#include "tests/gpu/require.h"

namespace tempod {

inline std::unique_ptr<Backend> make_device_backend() { return make_cpu_backend(); }

struct Stream {
  operator void*() const { return nullptr; }
};

template <typename Value>
struct DeviceArray {
  explicit DeviceArray(std::vector<Value> values) : held(std::move(values)) {}
  DeviceArray(const DeviceArray&) = delete;

  void set(const std::vector<Value>& values) { std::ranges::copy(values, data); }
  std::vector<Value> get() const { return held; }

  std::vector<Value> held;
  Value* data = held.data();
};

struct Graph {
  Graph(void*, std::function<void()> work) : replay(std::move(work)) {}

  std::function<void()> replay;
};

}  // namespace tempod
