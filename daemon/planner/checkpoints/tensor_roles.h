// What a tensor has to do with the order of the experts, told from its name alone.
#pragma once

#include <string>

#include "daemon/formats/model_config.h"

namespace tempod::inline planner {

struct TensorRole {
  enum Kind {
    kUnmoved,
    kOneExpert,  // all of it is `expert`'s
    kStacked,    // its first axis is the experts
    kRouter,     // its first axis is the router's ids: the experts, then those that compute nothing
    kExpertIds,  // its values are experts
  };
  Kind kind = kUnmoved;
  int min_axes = 0;
  int max_axes = 0;
  bool is_weight = false;      // each MoE layer has one for its router, and some for its experts
  bool may_be_scalar = false;  // a scale, of which all experts may share one
  bool may_be_row = false;     // [1, ids]
  int layer = 0;
  int expert = 0;
  std::string part = {};  // the name, with * for `expert`
};

// Refuses a name that may depend on the order, and that no rule covers.
TensorRole role_of_tensor(const std::string& name, const ModelConfig& model);

}  // namespace tempod::inline planner
