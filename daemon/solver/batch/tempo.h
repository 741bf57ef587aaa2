// The least makespan of one batch, with a proof. A greedy split and the token LP bracket it, and
// a search over deadlines closes the bracket from both sides. The work is capped in proportion to
// the links; if it runs out, the bracket stays open, with the best split and bound so far.
#pragma once

#include "daemon/solver/batch/bracket.h"
#include "daemon/solver/batch/problem.h"

namespace tempod::inline solver {

// No worse than the splits of token-lp, metro and tempo-fast.
Bracket bracket_optimum(const Problem& problem);

}  // namespace tempod::inline solver
