// The hash behind epochs and the segment's checksums. It is part of the protocol.
#pragma once

#include <cstdint>

namespace tempod {

inline constexpr std::uint64_t kHashStart = 0xcbf29ce484222325;

constexpr std::uint64_t hash_step(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

}  // namespace tempod
