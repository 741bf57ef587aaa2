#pragma once

#include <cstring>
#include <vector>

#include "kernels/route_math.h"
#include "proto/rules/cuts.h"

namespace tempod::inline kernels {

static_assert(kDrawBits == kShareBits);

// Packs a placement and its first cuts as LayerLayout describes.
inline std::vector<Chunk> make_layer_record(const LayerLayout& layout, const Replicas& replicas,
                                            std::span<const std::uint16_t> cuts) {
  std::vector<std::uint32_t> entries;
  std::vector<std::uint16_t> slots;
  for (int expert = 0; expert < replicas.experts(); ++expert) {
    const auto own = replicas.of(expert);
    entries.push_back(static_cast<std::uint32_t>(own.size() << 16 | slots.size()));
    slots.insert(slots.end(), own.begin(), own.end());
  }
  std::vector<Chunk> record(layout.chunks);
  std::memcpy(record.data(), entries.data(), std::span(entries).size_bytes());
  std::memcpy(&record[layout.slots_at], slots.data(), std::span(slots).size_bytes());
  std::memcpy(&record[layout.cuts_at], cuts.data(), cuts.size_bytes());
  return record;
}

}  // namespace tempod::inline kernels
