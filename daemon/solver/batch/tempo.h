// The `tempo` policy for one batch: the split with the least makespan, and a lower bound that
// proves it. A greedy split and the token LP give the first upper and lower bounds, and branch and
// bound on deadlines between them closes the gap. The work is capped at O(links); if it runs out,
// the result is the best split and bound so far, after trying the other policies' splits. Small
// tiles, b2 above b and heavy replication make that more common.
#pragma once

#include "daemon/solver/batch/bracket.h"
#include "daemon/solver/batch/problem.h"

namespace tempod::inline solver {

// No worse than the splits of token-lp, metro and tempo-fast.
Bracket bracket_optimum(const Problem& problem);

}  // namespace tempod::inline solver
