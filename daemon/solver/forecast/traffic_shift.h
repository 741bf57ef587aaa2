// Change-point detection on the history, so that a table is not fitted to batches from before a
// shift in traffic.
//
// For each cut of the history, a chi-square statistic compares the experts' mix before and after.
// The best cut is a shift if its statistic is several times that between neighbouring batches,
// which is the noise, and if it explains most of the variance beyond the noise. A mix that keeps
// wandering fails the second test, and is better served by the whole history. O(experts × batches).
#pragma once

#include "daemon/solver/forecast/window.h"
#include "daemon/solver/math/simd.h"

namespace tempod::inline solver {

// The batches after the shift, or all of them if there is none.
Window since_last_shift(const History& history, Simd simd = best_simd());

}  // namespace tempod::inline solver
