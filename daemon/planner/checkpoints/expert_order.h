// An order of each layer's experts.
#pragma once

#include <string>
#include <vector>

#include "daemon/formats/model_config.h"
#include "daemon/formats/placement_file.h"

namespace tempod::inline planner {

// [layers][experts]: the expert that takes each id. A dense layer's are in order.
using ExpertOrder = std::vector<std::vector<std::int32_t>>;

// Refuses a placement that is no order of this model's experts, or that breaks up its router's
// groups.
ExpertOrder read_expert_order(const std::string& placement_path, const ModelConfig& model);

// The one order that does `first` and then `second`.
ExpertOrder compose_orders(const ExpertOrder& first, ExpertOrder second);

}  // namespace tempod::inline planner
