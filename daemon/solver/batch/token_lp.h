// The token LP: minimise the largest of the ranks' tokens over speed, in whole tokens. It is a
// parametric max-flow. All ranks share one level; when an overflow has nowhere to go, the level
// rises to the least at which the ranks that trap it hold their load. The flow is kept throughout.
#pragma once

#include "daemon/solver/batch/problem.h"

namespace tempod {

Split split_token_lp(const Problem& problem);

}  // namespace tempod
