// The data type of a model's routed experts, from what a quantiser wrote of it.
#pragma once

#include <string>
#include <vector>

#include "daemon/formats/json_input.h"

namespace tempod::inline formats {

// In lower case, as in "fp8" or "compressed-tensors"; empty if `settings` names none.
std::string quantisation_method(const Json& settings);

// `settings` is a quantization_config, or a quantiser's own file. `plain` is the type of weights
// that it leaves alone, and `dense` is true for each layer without experts. The result may be a
// type that has no cost, as "int3" is. Refuses settings that do not tell for sure.
std::string quantised_dtype(const Json& settings, const std::string& plain,
                            const std::vector<bool>& dense);

}  // namespace tempod::inline formats
