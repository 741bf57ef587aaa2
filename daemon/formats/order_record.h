// The record that `tempoctl reorder` leaves in a checkpoint.
#pragma once

#include <string>

namespace tempod::inline formats {

// A placement that gives each expert's id in the checkpoint that was never reordered.
inline constexpr const char* kOrderRecordFile = "tempod_order.json";
inline constexpr const char* kNoOrder = "none";

// A hash of the order of a model's experts, or kNoOrder if each has its first id. `model` is its
// folder or its config.json.
std::string order_identity(const std::string& model);

}  // namespace tempod::inline formats
