#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace tempod {

// Runs work(0) to work(count - 1) on all cores, and passes on an exception from any of them.
template <typename Work>
void parallel_for(int count, Work work) {
  std::atomic<int> next = 0;
  const auto drain = [&] {
    for (int index = next++; index < count; index = next++) work(index);
  };
  const int threads = std::min<int>(count, std::thread::hardware_concurrency());
  std::vector<std::future<void>> others;
  for (int thread = 1; thread < threads; ++thread) {
    others.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (auto& other : others) other.get();
}

}  // namespace tempod
