// Which layers of a model have experts.
#pragma once

#include "daemon/formats/model_keys.h"

namespace tempod::inline formats {

// [layers, without draft ones]: true for those that have no experts.
std::vector<bool> dense_layers_of(const ModelKeys& keys);

}  // namespace tempod::inline formats
