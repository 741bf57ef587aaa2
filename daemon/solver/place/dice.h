// The search's random choices. The standard fixes this engine's numbers but not its distributions'.
#pragma once

#include <cstddef>
#include <random>

namespace tempod::inline solver {

class Dice {
 public:
  int below(std::size_t count) { return static_cast<int>((engine_() >> 32) * count >> 32); }
  bool one_in(int count) { return below(count) == 0; }
  // Above 0, up to 1.
  float uniform() { return static_cast<float>(below(1 << 24) + 1) * 0x1p-24F; }

  template <typename List>
  auto pick(const List& list) {
    return list[below(list.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tempod::inline solver
