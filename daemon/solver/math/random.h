// Seeded random numbers that are the same with every standard library, and cheap to start anew for
// each step and layer.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>

namespace tempod::inline solver {

// The SplitMix64 generator.
class Random {
 public:
  // Each list of keys names a stream of its own.
  Random(std::initializer_list<std::int64_t> keys) {
    for (const std::int64_t key : keys) state_ = bits() + key;
    state_ = bits();
  }

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }

  // From 0 to count - 1, for a count below 2^31.
  int below(std::size_t count) { return static_cast<int>((bits() >> 32) * count >> 32); }
  // Both ends included.
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }
  template <typename List>
  auto pick(const List& list) {
    return list[below(list.size())];
  }

  // Above 0 and below 1.
  double uniform() { return (static_cast<std::int64_t>(bits() >> 12) + 0.5) * 0x1p-52; }
  double normal();
  // Exact while fewer than 16 of the rarer outcome are expected. Above that it is a normal curve
  // with the binomial's mean, variance and skew, so its time does not grow with `trials`.
  std::int64_t binomial(std::int64_t trials, double chance);

  template <typename Item>
  void shuffle(std::span<Item> items) {
    for (std::size_t at = 1; at < items.size(); ++at)
      std::swap(items[at], items[bits() % (at + 1)]);
  }

 private:
  std::uint64_t state_ = 0;
  double spare_normal_ = 0;  // they come in pairs; 0 means none
};

}  // namespace tempod::inline solver
