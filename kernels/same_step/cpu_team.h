// One CPU thread as BatchSearch's team. It runs four starts at a time, in a vector.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace tempod {

struct CpuTeam {
  static constexpr int kLanes = 4;
  using Lanes = std::uint32_t __attribute__((vector_size(kLanes * sizeof(std::uint32_t))));

  template <typename Work>
  static void each(int items, Work work) {
    for (int item = 0; item < items; ++item) work(item);
  }
  template <typename Work>
  static void each_start(int starts, Work work) {
    for (int first = 0; first < starts; first += kLanes) work(first);
  }
  static void sync() {}

  static void add(std::uint32_t* word, std::uint32_t value) { *word += value; }
  static void raise(std::uint32_t* word, std::uint32_t value) { *word = std::max(*word, value); }
  static void set_bits(std::uint32_t* word, std::uint32_t bits) { *word |= bits; }

  static Lanes numbers_from(std::uint32_t first) { return Lanes{0, 1, 2, 3} + first; }
  static Lanes load(const std::uint32_t* from) {
    Lanes lanes;
    std::memcpy(&lanes, from, sizeof lanes);
    return lanes;
  }
  static void store(std::uint32_t* to, Lanes lanes) { std::memcpy(to, &lanes, sizeof lanes); }
  static void scatter(std::uint32_t* to, Lanes offsets, Lanes lanes) {
    for (int lane = 0; lane < kLanes; ++lane) to[offsets[lane] + lane] = lanes[lane];
  }
  static std::uint32_t largest(Lanes lanes) {
    return std::max({lanes[0], lanes[1], lanes[2], lanes[3]});
  }
};

}  // namespace tempod
