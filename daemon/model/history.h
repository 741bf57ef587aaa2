// The latest batches of one layer and size class. They are logical counts, so they outlive a
// change of placement.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "proto/rules/limits.h"

namespace tempod::inline model {

inline constexpr int kHistoryBatches = 32;

class History {
 public:
  explicit History(int experts, int nodes = 1, int capacity = kHistoryBatches);

  // `by_node` is [nodes][experts]: one batch's counts by the node that its tokens started on.
  // The oldest batch goes when the history is full.
  void record(std::span<const Count> by_node);

  int experts() const { return experts_; }
  int nodes() const { return nodes_; }
  int size() const;
  // How many batches were ever recorded.
  std::int64_t recorded() const { return recorded_; }
  // [experts], over all nodes. Batch 0 is the oldest.
  std::span<const Count> batch(int index) const;
  // [experts]: a moving mean of the tokens that one node sends. Empty when there is one node.
  std::span<const float> mean_from_node(int node) const;
  // [experts]: the variance of the nodes' counts about their usual fractions of a batch, beyond
  // what it would be if each token came from a random node. A moving mean, in squared tokens. Empty
  // when there is one node.
  std::span<const float> node_excess_variance() const { return node_excess_variance_; }

 private:
  friend class PackedHistory;

  std::size_t next_batch_start() const { return recorded_ % capacity_ * experts_; }
  // Does all that record() does, except that the batch goes to `totals` and not into the ring.
  void add_up(std::span<const Count> by_node, Count* totals);
  void track_nodes(std::span<const Count> by_node, const Count* totals);

  int experts_;
  int nodes_;
  int capacity_;
  std::int64_t recorded_ = 0;
  std::vector<Count> batches_;               // [capacity][experts], a ring
  std::vector<float> node_mean_;             // [nodes][experts]
  std::vector<float> node_excess_variance_;  // [experts]
};

}  // namespace tempod::inline model
