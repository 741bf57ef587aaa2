// Float functions with no branch, call or table, so that loops over them vectorise.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace tempod::inline solver {

// By value: std::min's references make the compiler branch.
inline float lesser(float x, float y) { return x < y ? x : y; }
inline float greater(float x, float y) { return y < x ? x : y; }
inline float clamped(float x, float low, float high) { return lesser(greater(x, low), high); }

// Adding this pushes a float's fraction out, and leaves the whole part in its lowest bits.
inline constexpr float kRoundingShift = 0x1.8p23F;

// The nearest whole number. Past 2^22 it may be off by a float's last bits.
inline float rounded(float x) { return (x + kRoundingShift) - kRoundingShift; }

// 2^x to a relative 1e-5. It stops at 2^±40, so that sums and products stay normal floats.
inline float fast_exp2(float x) {
  x = clamped(x, -40, 40);
  const float shifted = x + kRoundingShift;
  const float f = x - (shifted - kRoundingShift);
  const float power = 1 + f * (0.6931242F + f * (0.2402410F + f * (0.0559064F + f * 0.0095829F)));
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(power) +
                              (std::bit_cast<std::uint32_t>(shifted) << 23));
}

// 2^x to 6%, for x from -126 to 127: a straight line between powers of two.
inline float rough_exp2(float x) {
  return std::bit_cast<float>(static_cast<std::int32_t>((x + 127) * 0x1p23F));
}

// 1 / sqrt(x) to 4%, by halving and negating the exponent.
inline float rough_inverse_root(float x) {
  return std::bit_cast<float>(0x5f376400 - (std::bit_cast<std::int32_t>(x) >> 1));
}

// The chance that a standard normal variable is above z, to 6% where it matters.
inline float normal_tail(float z) {
  const float distance = lesser(std::abs(z), 8);
  const float tail = rough_exp2(-1 - distance * (1.15F + 0.55F * distance));
  return z > 0 ? tail : 1 - tail;
}

inline constexpr float kLog2E = 1.442695F;

// The chance that a Poisson count is not 0.
inline float chance_of_any(float rate) { return 1 - fast_exp2(-kLog2E * rate); }

// log2(x) to 2e-4 for a positive x. It is continuous, and exact at powers of two.
inline float fast_log2(float x) {
  const auto bits = std::bit_cast<std::int32_t>(x);
  const float f = std::bit_cast<float>((bits & 0x007fffff) | 0x3f800000) - 1;
  const float bulge = f * (1 - f) * (0.4380732F + f * (-0.2366934F + f * 0.0803073F));
  return static_cast<float>((bits >> 23) - 127) + f + bulge;
}

}  // namespace tempod::inline solver
