// A better placement for every layer of a Setup, and what it gains when the traffic is replayed.
// The result does not depend on the number of cores.
#pragma once

#include <optional>
#include <vector>

#include "daemon/model/policy.h"
#include "daemon/planner/replay/scenario.h"

namespace tempod::inline planner {

struct ReplaceOptions {
  std::vector<int> sizes = {8, 32, 128, 512};  // tokens a rank
  int groups = 1;
  std::optional<int> max_moves = {};  // over all layers; only for a placement that is the user's
  Baseline baseline = Baseline::kUniform;
};

// Modelled makespans of a layer, under the old placement and the new.
struct BeforeAndAfter {
  double before_us = 0;
  double after_us = 0;
};

struct SizeResult {
  int tokens_per_rank = 0;
  BeforeAndAfter recorded = {};        // with tempo's tables
  BeforeAndAfter drifted = {};         // the same, once traffic has drifted as the search assumes
  BeforeAndAfter without_tables = {};  // on the recorded traffic, with the engine's own split
};

struct Replacement {
  std::vector<Placement> placements = {};  // [layers]
  std::optional<int> moves = {};           // from the user's placement
  std::vector<SizeResult> sizes = {};

  // The mean over the sizes.
  double gain(BeforeAndAfter SizeResult::*which) const;
};

// It is judged against the setup's placement if that is the user's, and otherwise against EPLB's.
Replacement replace_placement(const Setup& setup, const ReplaceOptions& options);

}  // namespace tempod::inline planner
