#pragma once

#include "kernels/backend.h"

namespace tempod {

// The route kernel's twin.
void route_on_cpu(const RouteCall& call);

}  // namespace tempod
