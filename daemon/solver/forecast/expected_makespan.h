// The `tempo` policy for tables: shares that minimise the expected makespan of batches like those
// in a window of the history.
//
// It runs coordinate descent on a SoftMakespan from four starting tables, and keeps the best
// result. The work is limited by counts of sweeps and chains, never by a clock. It is O((experts +
// slots) × batches), plus one dispatch of the mean batch for each start.
#pragma once

#include "daemon/model/cluster.h"
#include "daemon/solver/forecast/window.h"
#include "daemon/solver/math/simd.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

// A cold start. Returns the uniform split if nothing beats it on the window.
Shares fit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                    Simd simd = best_simd());

// A warm start from an earlier answer, with a fraction of the work. A window that leaves older
// batches out means that traffic has shifted, and gets the effort of a cold start.
Shares refit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                      const Shares& earlier, Simd simd = best_simd());

}  // namespace tempod::inline solver
