// The `tempo` policy: shares that minimise the expected makespan of batches like a window's.
//
// It lowers a SoftMakespan by local search from a few starting tables, and keeps the lowest end.
// Work is limited by counts of sweeps and chains, never by a clock, and is
// O((experts + slots) × batches) beside the dispatch of the mean batch.
#pragma once

#include "daemon/model/cluster.h"
#include "daemon/solver/forecast/window.h"
#include "daemon/solver/math/simd.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

// From nothing. The even split is the answer if nothing beats it on the window.
Shares fit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                    Simd simd = best_simd());

// From an earlier answer, with a fraction of the work: one refit carries on where the last ended.
// A window that leaves older batches out means that traffic has shifted, and gets more work.
Shares refit_expected(const Placement& placement, const Cluster& cluster, const Window& window,
                      const Shares& earlier, Simd simd = best_simd());

}  // namespace tempod::inline solver
