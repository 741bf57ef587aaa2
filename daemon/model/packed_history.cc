#include "daemon/model/packed_history.h"

#include <algorithm>
#include <utility>

namespace tempod::inline model {

PackedHistory::PackedHistory(int experts, int nodes)
    : without_batches_(experts, nodes),
      batches_(std::vector<std::uint8_t>(std::exchange(without_batches_.batches_, {}).size())) {}

template <typename Wider>
void PackedHistory::widen() {
  batches_ = std::visit(
      [](const auto& narrow) { return std::vector<Wider>(narrow.begin(), narrow.end()); },
      batches_);
}

void PackedHistory::record(std::span<const Count> by_node) {
  const std::size_t start = without_batches_.next_batch_start();
  std::vector<Count> totals(without_batches_.experts());
  without_batches_.add_up(by_node, totals.data());
  const Count most = std::ranges::max(totals);
  if (most > UINT16_MAX && batches_.index() < 2) widen<Count>();
  if (most > UINT8_MAX && batches_.index() < 1) widen<std::uint16_t>();
  std::visit([&](auto& ring) { std::ranges::copy(totals, ring.begin() + start); }, batches_);
}

History PackedHistory::unpacked() const {
  History history = without_batches_;
  std::visit([&](const auto& ring) { history.batches_.assign(ring.begin(), ring.end()); },
             batches_);
  return history;
}

}  // namespace tempod::inline model
