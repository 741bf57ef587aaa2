#pragma once

#include <cstdint>

#include "proto/rules/hash.h"

namespace tempod {

inline constexpr std::uint32_t kMaxSampleEvery = 1 << 10;

// Picks one step in each aligned run of `every`, a power of two. Which one is a hash, so a pattern
// in the engine's steps cannot hide a size class. Doubling `every` keeps half of the same steps, so
// ranks that hear of a change at different times still have steps in common.
inline bool is_sampled(std::uint64_t step, std::uint32_t every) {
  for (; every > 1; every /= 2, step /= 2) {
    if (step % 2 != hash_step(kHashStart, step / 2) % 2) return false;
  }
  return true;
}

}  // namespace tempod
