#include "daemon/model/history.h"

#include <algorithm>
#include <limits>

namespace tempod::inline model {

History::History(int experts, int nodes, int capacity)
    : experts_(experts),
      nodes_(nodes),
      capacity_(capacity),
      batches_(static_cast<std::size_t>(capacity) * experts),
      node_mean_(nodes > 1 ? static_cast<std::size_t>(nodes) * experts : 0),
      node_excess_variance_(nodes > 1 ? experts : 0) {}

void History::record(std::span<const Count> by_node) {
  add_up(by_node, &batches_[next_batch_start()]);
}

void History::add_up(std::span<const Count> by_node, Count* totals) {
  ++recorded_;
  std::copy_n(by_node.begin(), experts_, totals);
  for (int node = 1; node < nodes_; ++node) {
    for (int expert = 0; expert < experts_; ++expert) {
      const Count room = std::numeric_limits<Count>::max() - totals[expert];
      totals[expert] += std::min(by_node[node * experts_ + expert], room);
    }
  }
  if (nodes_ > 1) track_nodes(by_node, totals);
}

void History::track_nodes(std::span<const Count> by_node, const Count* totals) {
  // Keeps decaying means above the denormal floats, which are slow.
  constexpr float kTiny = 1e-12F;
  const float weight = 1.0F / std::min(size(), (capacity_ + 1) / 2);
  std::vector<float> mean_total(experts_);  // each expert's mean over all nodes
  std::vector<float> excess(experts_);
  for (int node = 0; node < nodes_; ++node) {
    const float* means = &node_mean_[node * experts_];
    for (int expert = 0; expert < experts_; ++expert) mean_total[expert] += means[expert] + kTiny;
  }
  for (int node = 0; node < nodes_; ++node) {
    const Count* counts = &by_node[node * experts_];
    float* means = &node_mean_[node * experts_];
    for (int expert = 0; expert < experts_; ++expert) {
      const float fraction = (means[expert] + kTiny) / mean_total[expert];
      const float expected = fraction * totals[expert];
      const float count = counts[expert];
      excess[expert] += (count - expected) * (count - expected) - expected * (1 - fraction);
      means[expert] += weight * (count + kTiny - means[expert]);
    }
  }
  // The first batch has no earlier fractions to deviate from.
  if (recorded_ == 1) return;
  for (int expert = 0; expert < experts_; ++expert) {
    node_excess_variance_[expert] +=
        weight * (excess[expert] + kTiny - node_excess_variance_[expert]);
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

}  // namespace tempod::inline model
