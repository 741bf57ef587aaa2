// The heuristic of the TEMPO paper (arXiv 2608.13057): a greedy seed, short chains that even out
// activations, a local search from the slowest rank, and a last look at two rival splits. Each
// chain and each move costs at most one pass over the links, and their numbers are capped.
// It follows the paper's description, with one addition: when no move helps, it hands the
// bottleneck to a neighbour and goes on.
#pragma once

#include "daemon/solver/batch/problem.h"
#include "daemon/solver/batch/schedule.h"

namespace tempod::inline solver {

// Stage 1: each expert, heaviest first, whole to the replica that would finish it first.
Schedule greedy_schedule(const Problem& problem);

Split split_tempo_fast(const Problem& problem);

}  // namespace tempod::inline solver
