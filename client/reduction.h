// Fills the one buffer that the engine's reduce sums to the root.
//
// With the reduce transport, that is all ranks' counts, with steps and nodes kept apart. Only the
// last few steps before each exchange are taken, so that the buffer stays small on many nodes.
// With same-step dispatch, a last chunk holds the ranks' checksums.
#pragma once

#include <optional>
#include <vector>

#include "client/exchange_config.h"
#include "client/step_ring.h"

namespace tempod::inline client {

struct OpenStep {
  std::uint64_t step;
  std::uint64_t group_tokens;
};

class Reduction {
 public:
  Reduction(Backend& backend, const GroupShape& shape, const ExchangeConfig& exchange_config,
            int rank, StepRing& steps);

  void end_step(const OpenStep& step, const Chunk* counts, void* stream);
  void exchange(void* stream);
  Chunk* checksums() const { return rows_ + count_chunks_; }

 private:
  Backend& backend_;
  const ExchangeConfig exchange_config_;
  StepRing& steps_;
  const bool sends_counts_;  // false if an earlier rank holds the same tokens
  const int node_;
  const int row_chunks_;
  std::vector<std::optional<OpenStep>> row_steps_;  // the step in each row
  const int count_chunks_;
  const int chunks_;
  Chunk* const rows_;  // [steps][nodes][a rank's counts], then the checksums; on the device
};

}  // namespace tempod::inline client
