// A history at rest. tempod holds one for every layer and size class, and they are most of its
// memory, so counts take only as many bytes as the largest so far needs.
#pragma once

#include <variant>

#include "daemon/model/history.h"

namespace tempod::inline model {

class PackedHistory {
 public:
  PackedHistory(int experts, int nodes);

  // As History::record.
  void record(std::span<const Count> by_node);
  History unpacked() const;

 private:
  template <typename Wider>
  void widen();

  History rest_;  // without its batches
  std::variant<std::vector<std::uint8_t>, std::vector<std::uint16_t>, std::vector<Count>> batches_;
};

}  // namespace tempod::inline model
