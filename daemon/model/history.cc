#include "daemon/model/history.h"

#include <algorithm>
#include <limits>

namespace tempod {

History::History(int experts, int nodes, int capacity)
    : experts_(experts),
      nodes_(nodes),
      capacity_(capacity),
      batches_(static_cast<std::size_t>(capacity) * experts),
      node_mean_(nodes > 1 ? static_cast<std::size_t>(nodes) * experts : 0) {}

void History::record(std::span<const Count> by_node) {
  Count* const totals = &batches_[recorded_++ % capacity_ * experts_];
  std::copy_n(by_node.begin(), experts_, totals);
  for (int node = 1; node < nodes_; ++node) {
    for (int expert = 0; expert < experts_; ++expert) {
      const Count room = std::numeric_limits<Count>::max() - totals[expert];
      totals[expert] += std::min(by_node[node * experts_ + expert], room);
    }
  }
  const float weight = 1.0F / std::min(size(), (capacity_ + 1) / 2);
  for (std::size_t i = 0; i < node_mean_.size(); ++i) {
    node_mean_[i] += weight * (static_cast<float>(by_node[i]) - node_mean_[i]);
  }
}

int History::size() const { return static_cast<int>(std::min<std::int64_t>(recorded_, capacity_)); }

std::span<const Count> History::batch(int index) const {
  return std::span(batches_).subspan((recorded_ - size() + index) % capacity_ * experts_, experts_);
}

std::span<const float> History::mean_from_node(int node) const {
  if (node_mean_.empty()) return {};
  return std::span(node_mean_).subspan(node * experts_, experts_);
}

}  // namespace tempod
