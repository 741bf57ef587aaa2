// A History in compact storage. tempod holds one for every layer and size class, and they are most
// of its memory, so each count takes only as many bytes as the largest so far needs.
#pragma once

#include <variant>

#include "daemon/model/history.h"

namespace tempod::inline model {

class PackedHistory {
 public:
  PackedHistory(int experts, int nodes);

  // As History::record.
  void record(std::span<const Count> by_node);
  std::int64_t recorded() const { return without_batches_.recorded(); }
  History unpacked() const;

 private:
  template <typename Wider>
  void widen();

  History without_batches_;
  std::variant<std::vector<std::uint8_t>, std::vector<std::uint16_t>, std::vector<Count>> batches_;
};

}  // namespace tempod::inline model
