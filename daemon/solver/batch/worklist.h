// A first-in, first-out queue of indices that holds each at most once.
#pragma once

#include <cstddef>
#include <vector>

namespace tempod::inline solver {

class Worklist {
 public:
  explicit Worklist(std::size_t indices) : next_(indices + 1, kAbsent), head_(indices) {}

  bool empty() const { return tail_ == head_; }
  int front() const { return next_[head_]; }

  void push(int index) {
    if (next_[index] != kAbsent) return;
    next_[index] = head_;
    next_[tail_] = index;
    tail_ = index;
  }
  int pop() {
    const int index = front();
    next_[head_] = next_[index];
    next_[index] = kAbsent;
    if (tail_ == index) tail_ = head_;
    return index;
  }
  // Drops the indices that `keep` rejects.
  template <typename Keep>
  void retain(Keep keep) {
    if (empty()) return;
    for (int last = tail_, index = kAbsent; index != last;) {
      index = pop();
      if (keep(index)) push(index);
    }
  }
  void clear() {
    while (!empty()) pop();
  }

 private:
  static constexpr int kAbsent = -1;

  std::vector<int> next_;  // a ring through `head_`, which is no index
  int head_;
  int tail_ = head_;
};

}  // namespace tempod::inline solver
