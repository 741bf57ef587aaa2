// The operator's choices on disk, in versioned JSON.
#pragma once

#include "daemon/server/core/choices.h"

namespace tempod::inline server {

// No file means no choices. A damaged one is refused, since it may have held an order to keep a
// group off.
OperatorChoices read_choices(const std::string& path);
void write_choices(const std::string& path, const OperatorChoices& choices);

}  // namespace tempod::inline server
