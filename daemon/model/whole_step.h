#pragma once

#include <cstdint>
#include <vector>

#include "proto/rules/limits.h"

namespace tempod::inline model {

// One step's counts, added up over a group's ranks.
struct WholeStep {
  int size_class = 0;
  std::uint64_t group_tokens = 0;  // as the engine tells them; 0 if it does not
  int ranks = 0;                   // that reported counts; fewer than all if some are not connected
  std::vector<Count> counts;       // [micro_batches][layers][nodes][experts]
};

}  // namespace tempod::inline model
