// The sizes past which every part of tempod refuses its input. docs/reference.md lists them.
#pragma once

#include <cstdint>

namespace tempod {

inline constexpr int kMaxRanks = 4096;
inline constexpr int kMaxExperts = 8192;  // the kernel's histogram must fit in shared memory
inline constexpr int kMaxSlots = 16384;   // slot numbers are 16 bits wide on the device
inline constexpr int kMaxLayers = 512;
inline constexpr int kMaxTopK = 64;
inline constexpr int kMaxMicroBatches = 4;
inline constexpr int kMaxExchangeEvery = 64;
inline constexpr int kMaxTokensPerRank = 1 << 20;
inline constexpr int kMaxLayerSlots = 1 << 19;   // layers times slots, which sizes a segment
inline constexpr int kMaxGroupCounts = 1 << 24;  // counts in one step of a group, kept by node

// Tokens sent to one expert or slot in one batch. Sums of counts are int64_t.
using Count = std::uint32_t;

}  // namespace tempod
