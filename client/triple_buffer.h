#pragma once

#include <array>
#include <atomic>

namespace tempod::inline client {

// Hands the latest value from one thread to another. Neither ever waits, and the reader never
// copies or frees one.
template <typename Value>
class TripleBuffer {
 public:
  void publish(const Value& value) {
    values_[back_] = value;
    back_ = middle_.exchange(back_ | kFresh, std::memory_order_acq_rel) & ~kFresh;
  }

  // Valid until the next call.
  const Value& latest() {
    if ((middle_.load(std::memory_order_relaxed) & kFresh) != 0) {
      front_ = middle_.exchange(front_, std::memory_order_acq_rel) & ~kFresh;
    }
    return values_[front_];
  }

 private:
  static constexpr int kFresh = 4;

  std::array<Value, 3> values_{};
  int back_ = 0;
  std::atomic<int> middle_ = 1;
  int front_ = 2;
};

}  // namespace tempod::inline client
