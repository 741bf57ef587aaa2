// Fits a table that is safe when the cost is wrong, or when some ranks route without it.
//
// Just below the crossover of the two lines, the best table keeps experts whole, and loses badly if
// tokens cost more than it was told. Ranks on the baseline have a like effect, since they activate
// the replicas that the table left empty. So tables are also fitted as if tokens cost more, those
// that lose anywhere in the band are dropped, and the best on average is kept. That takes up to
// five fits, and one where tokens never set a rank's time.
#pragma once

#include "daemon/solver/forecast/makespan_sampler.h"

namespace tempod::inline solver {

struct HedgedTable {
  Shares shares = {};
  double token_factor = 1;  // it was fitted as if tokens cost this many times as much
};

// What the group as a whole does with a table, given that some of its ranks follow the baseline.
Shares as_routed(const Shares& table, const Shares& baseline, const Cluster& cluster);

// The answer is `baseline` if every table loses somewhere on the window.
HedgedTable fit_hedged(const Placement& placement, const Cluster& cluster, const Window& window,
                       const Shares& baseline);

}  // namespace tempod::inline solver
