// Minimises a SoftMakespan by coordinate descent: it moves share between two replicas of an expert
// at a time.
//
// Along such a move the value has several minima: one at each end, where a replica goes idle, and
// one for each tile boundary or even split between. So the line search tries the ends and a coarse
// grid, then fits a parabola about the best point. A sweep skips pairs whose ranks are never the
// slowest or have not changed, and takes O(slots of replicated experts) evaluations. Ejection
// chains follow each sweep.
#pragma once

#include "daemon/solver/forecast/soft_makespan.h"

namespace tempod::inline solver {

struct DescentEffort {
  int sweeps;
  int chains;  // after each sweep, for every 32 ranks
  int grid_points = 4;
  int stride = 1;  // a sweep visits one replicated expert in this many
  int phase = 0;   // sweeps before this descent, so that short ones in a row try different moves
};

// Stops at a local minimum or when the effort is spent, and returns the value there.
double descend(SoftMakespan& soft, DescentEffort effort);

}  // namespace tempod::inline solver
