#pragma once

#include "kernels/backend.h"

namespace tempod::inline kernels {

// The route kernel's twin. It uses AVX2 where it can, which gives the same bits.
void route_on_cpu(const RouteCall& call);

// From `first_token` on, for any processor and any strides.
void route_portably(const RouteCall& call, int first_token = 0);
// Returns how many tokens it routed: none without AVX2, or if the matrices are not contiguous.
int route_with_avx2(const RouteCall& call);

}  // namespace tempod::inline kernels
