// A layer's slots in *replica order*: by expert, then by slot. Tables cross the process boundary
// in this order, so that they hold shares and never slot numbers.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "proto/base/error.h"
#include "proto/rules/hash.h"
#include "proto/rules/limits.h"

namespace tempod {

inline constexpr std::int32_t kEmptySlot = -1;

inline void check_layer_shape(int ranks, int experts, long long slots) {
  require_range("ranks", ranks, 1, kMaxRanks);
  require_range("the number of experts", experts, 1, kMaxExperts);
  require_range("the number of slots", slots, 1, kMaxSlots);
  if (slots < experts) refuse(slots, " slots cannot hold ", experts, " experts; add slots");
  if (slots % ranks != 0) {
    refuse(slots, " slots do not divide among ", ranks, " ranks; use a multiple of ", ranks);
  }
}

class Replicas {
 public:
  // Refuses a row that names an unknown expert or leaves one out.
  Replicas(int experts, std::span<const std::int32_t> phy2log) : first_(experts + 1) {
    for (std::size_t slot = 0; slot < phy2log.size(); ++slot) {
      const std::int32_t expert = phy2log[slot];
      if (expert < kEmptySlot || expert >= experts) {
        refuse("phy2log[", slot, "] is ", expert, "; it must be an expert from 0 to ", experts - 1,
               ", or -1 for an empty slot");
      }
      if (expert != kEmptySlot) ++first_[expert];
    }
    int end = 0;
    for (int expert = 0; expert < experts; ++expert) {
      if (first_[expert] == 0)
        refuse("phy2log has no slot for expert ", expert, "; each needs one");
      first_[expert] = end += first_[expert];
    }
    first_[experts] = end;
    slots_.resize(end);
    for (int slot = static_cast<int>(phy2log.size()); slot-- > 0;) {
      if (phy2log[slot] != kEmptySlot) slots_[--first_[phy2log[slot]]] = slot;
    }
  }

  int experts() const { return static_cast<int>(first_.size()) - 1; }
  // Where an expert's replicas start in replica order.
  int first(int expert) const { return first_[expert]; }
  // An expert's slots, ascending.
  std::span<const int> of(int expert) const {
    return {slots_.data() + first_[expert], slots_.data() + first_[expert + 1]};
  }

 private:
  std::vector<int> first_;  // [experts + 1]
  std::vector<int> slots_;  // [filled slots]
};

// A layer's epoch is a hash of its placement, so that a table is applied only to the placement that
// it was made for. Never 0.
inline std::uint64_t epoch_of(std::span<const std::int32_t> phy2log) {
  std::uint64_t hash = kHashStart;
  for (const std::int32_t expert : phy2log)
    hash = hash_step(hash, static_cast<std::uint32_t>(expert));
  return hash | 1;
}

}  // namespace tempod
