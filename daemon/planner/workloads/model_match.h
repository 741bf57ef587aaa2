// Whether routing data is a given model's.
#pragma once

#include <string>
#include <vector>

#include "daemon/formats/model_config.h"
#include "daemon/planner/workloads/routing.h"
#include "daemon/planner/workloads/trace.h"

namespace tempod::inline planner {

// A trace does not say how many experts there are. Refuses one whose ids run past the model's, or
// stop well short of them.
void require_ids_of(const ModelConfig& model, const Trace& trace);

// Refuses routing of other experts or another top-k, and numbers its layers as the model does.
// With `may_stand_in`, routing of another number of layers is kept as it is, and that joins
// `assumed`: each layer is played alone, so a small model's routing can be costed for a large one.
void match_model(Routing& routing, const ModelConfig& model, bool may_stand_in,
                 std::vector<std::string>& assumed);

}  // namespace tempod::inline planner
