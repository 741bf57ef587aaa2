#pragma once

#include "daemon/planner/checkpoints/expert_order.h"
#include "daemon/planner/checkpoints/reorder_plan.h"

namespace tempod::inline planner {

// For each of the folder's files, the pieces that `order` replaces. Refuses a tensor whose shape is
// not what its name promises, and a layer that lacks its router or an expert.
std::vector<std::vector<FilePiece>> plan_weight_moves(const SourceFolder& folder,
                                                      const ModelConfig& model,
                                                      const ExpertOrder& order);

}  // namespace tempod::inline planner
