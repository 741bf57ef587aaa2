// Batch-size classes. Each has its own history and table, because the best split for 2 tokens a
// rank is not the best for 512.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace tempod {

inline constexpr int kSizeClasses = 16;

// Class c holds 2^(c-1) up to 2^c tokens a rank; class 0 less than one, or an unknown total.
// It depends on the group's total alone, so that all ranks agree.
constexpr int size_class_of(std::uint64_t group_tokens, int ranks) {
  return std::min(static_cast<int>(std::bit_width(group_tokens / ranks)), kSizeClasses - 1);
}

constexpr int least_tokens_per_rank(int size_class) { return (1 << size_class) / 2; }

}  // namespace tempod
