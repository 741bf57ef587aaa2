// The token LP: minimise the slowest rank's time when only tokens cost anything, in whole tokens.
// It is a parametric max-flow. Each rank's capacity is what it can do within a common time, the
// *level*. When no flow fits, the level rises to the least at which the ranks of the minimum cut
// hold their load. The flow is kept throughout, so all levels together cost about one max-flow.
#pragma once

#include "daemon/solver/batch/flow.h"
#include "daemon/solver/batch/problem.h"

namespace tempod::inline solver {

// Evens out a flow of tokens, within its links' ranges, under the compute and traffic lines of
// `cost`. Returns the least level that can be met, or `floor` if that is higher. `floor` is at
// least the time of each rank's fixed tokens.
double level_tokens(const Problem& problem, const Cost& cost, Flow& flow, double floor);

// The policy: minimises the largest of the ranks' tokens over speed.
Split split_token_lp(const Problem& problem);

}  // namespace tempod::inline solver
