// The state of the placement search: the expert in each slot and, for each small batch size, which
// replicas get tokens.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "daemon/model/placement.h"

namespace tempod::inline solver {

// A bit for each batch size, set where a replica is in use. Each expert has some replica in use at
// every size, and those in use share its tokens evenly.
using InUse = std::uint16_t;
inline constexpr InUse kAlways = 0xffff;

struct Replica {
  int expert = 0;
  InUse in_use = 0;
};

// New contents for up to three slots.
class Change {
 public:
  struct Edit {
    int slot = 0;
    Replica replica = {};
  };

  Change& put(int slot, Replica replica) {
    edits_[size_++] = {slot, replica};
    return *this;
  }
  std::span<const Edit> edits() const { return {edits_.data(), size_}; }

 private:
  std::array<Edit, 3> edits_ = {};
  std::size_t size_ = 0;
};

class Layout {
 public:
  Layout(int ranks, int experts, std::vector<Replica> replicas);

  int ranks() const { return slots() / width_; }
  int slots() const { return static_cast<int>(replicas_.size()); }
  int width() const { return width_; }
  int rank_of(int slot) const { return rank_of_[slot]; }
  const Replica& at(int slot) const { return replicas_[slot]; }
  // Both are ascending.
  std::span<const int> slots_of(int expert) const { return slots_of_[expert]; }
  std::span<const int> replicated() const { return replicated_; }
  bool holds(int rank, int expert) const;

  // Returns the change that undoes it.
  Change apply(const Change& change);

  Placement placement() const;

 private:
  int width_;
  std::vector<int> rank_of_;                // [slots]: a division would be most of a trial's time
  std::vector<Replica> replicas_;           // [slots]
  std::vector<std::vector<int>> slots_of_;  // [experts]
  std::vector<int> replicated_;
};

}  // namespace tempod::inline solver
