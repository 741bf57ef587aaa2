// Rows of floats with one *lane* for each past batch, and the loops that run along them.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace tempod::inline solver {

// Rows are padded to whole blocks, so that no loop needs a scalar tail.
inline constexpr int kLaneBlock = 8;

class Lanes {
 public:
  Lanes(int rows, int lanes) : lanes_(lanes), values_(static_cast<std::size_t>(rows) * lanes) {}

  float* operator[](int row) { return values_.data() + row * lanes_; }
  const float* operator[](int row) const { return values_.data() + row * lanes_; }

 private:
  std::ptrdiff_t lanes_;
  std::vector<float> values_;
};

// No lane may depend on another.
template <typename Step>
void for_lanes(int lanes, const Step& step) {
  for (std::ptrdiff_t block = 0; block < lanes; block += kLaneBlock) {
#pragma omp simd
    for (int i = 0; i < kLaneBlock; ++i) step(block + i);
  }
}

template <typename Term>
float sum_lanes(int lanes, const Term& term) {
  std::array<float, kLaneBlock> sums{};
  for (std::ptrdiff_t block = 0; block < lanes; block += kLaneBlock) {
#pragma omp simd
    for (int i = 0; i < kLaneBlock; ++i) sums[i] += term(block + i);
  }
  return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
}

}  // namespace tempod::inline solver
