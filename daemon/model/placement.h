// Which expert each slot of one layer holds, and on which rank the slot lives.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "proto/rules/replicas.h"

namespace tempod::inline model {

class Placement {
 public:
  // Refuses a shape past the limits, and a row that names an unknown expert or leaves one out.
  Placement(int ranks, int experts, std::vector<std::int32_t> phy2log);

  int ranks() const { return ranks_; }
  int experts() const { return replicas_.experts(); }
  int slots() const { return static_cast<int>(phy2log_.size()); }
  int slots_per_rank() const { return slots_per_rank_; }
  int rank_of(int slot) const { return slot / slots_per_rank_; }

  // [slots]: an expert, or kEmptySlot.
  std::span<const std::int32_t> phy2log() const { return phy2log_; }
  const Replicas& replicas() const { return replicas_; }
  // The experts with more than one slot, ascending. Only these leave a choice.
  std::span<const int> replicated() const { return replicated_; }

 private:
  int ranks_;
  int slots_per_rank_;
  std::vector<std::int32_t> phy2log_;
  Replicas replicas_;
  std::vector<int> replicated_;
};

}  // namespace tempod::inline model
