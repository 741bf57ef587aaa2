// Brings all ranks' counts to rank 0 by the engine's reduce, with steps and nodes kept apart. Only
// the last few steps before each exchange are taken, so that the buffer stays small on many nodes.
#pragma once

#include <optional>
#include <vector>

#include "client/sharing.h"
#include "client/step_ring.h"

namespace tempod {

struct OpenStep {
  std::uint64_t step;
  std::uint64_t group_tokens;
};

class Reduction {
 public:
  Reduction(Backend& backend, const GroupShape& shape, const Sharing& sharing, int rank,
            StepRing& steps);

  void end_step(const OpenStep& step, const Chunk* counts, void* stream);
  void exchange(void* stream);

 private:
  Backend& backend_;
  const Sharing sharing_;
  StepRing& steps_;
  const bool counts_;  // of the ranks that hold the same tokens, only the first does
  const int node_;
  const int row_chunks_;
  std::vector<std::optional<OpenStep>> held_;  // the step in each row
  Chunk* const rows_;                          // [held][nodes][counts], on the device
};

}  // namespace tempod
