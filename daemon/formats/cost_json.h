// A cost as JSON: {"a": 12, "b": 14.78, "c": 12, "beta": 0.0945, ...}.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/model/cost.h"

namespace tempod::inline formats {

// Refuses an unknown key, so that a typo does not become a silent 0.
Cost cost_from_json(const nlohmann::json& object);
nlohmann::ordered_json cost_to_json(const Cost& cost);

}  // namespace tempod::inline formats
