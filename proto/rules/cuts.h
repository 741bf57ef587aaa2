// Cuts are shares as the kernel reads them: for each expert, in replica order, the cumulative sum
// of its shares, scaled to kWholeShare. A random draw picks the first replica whose cut is above
// it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "proto/rules/baseline.h"

namespace tempod {

inline constexpr int kShareBits = 15;
inline constexpr int kWholeShare = 1 << kShareBits;

// [slots]. Entries past the filled slots are 0.
inline std::vector<std::uint16_t> cuts_of(const Replicas& replicas, const Shares& shares) {
  std::vector<std::uint16_t> cuts(shares.size());
  auto cut = cuts.begin();
  for (int expert = 0; expert < replicas.experts(); ++expert) {
    double sum = 0;
    for (const int slot : replicas.of(expert)) {
      sum += std::max(shares[slot], 0.0);
      *cut++ = static_cast<std::uint16_t>(std::lround(std::min(sum, 1.0) * kWholeShare));
    }
    cut[-1] = kWholeShare;
  }
  return cuts;
}

inline bool are_valid_cuts(const Replicas& replicas, std::span<const std::uint16_t> cuts) {
  for (int expert = 0; expert < replicas.experts(); ++expert) {
    const auto own = cuts.subspan(replicas.first(expert), replicas.of(expert).size());
    if (own.back() != kWholeShare || !std::ranges::is_sorted(own)) return false;
  }
  return true;
}

}  // namespace tempod
