// The never-worse guard: decides from held-out batches which table to serve.
//
// Each refresh fits a *challenger*, which is not served but timed on the batches that come next,
// beside the table in force and the baseline. It takes over if it is ahead by a margin, and by more
// than the noise. The baseline takes over as soon as it is no worse. A challenger must also not
// lose anywhere in the cost's band, and waits while the layer's LossBudget is overdrawn.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/solver/forecast/hedged_fit.h"

namespace tempod::inline solver {

// A wider margin loses gain; a narrower one sends the ranks new tables that gain next to nothing.
inline constexpr double kGuardMargin = 0.005;
// A challenger that is ahead by this much needs no second trial.
inline constexpr double kClearLead = 0.03;

// Modelled makespans on one batch that none of the three tables was fitted to.
struct BatchMakespans {
  double baseline_us;
  double served_us;
  double challenger_us;
};

// What the guard remembers from one refresh to the next.
struct Trial {
  HedgedTable challenger = {};      // empty until there are batches enough
  std::int64_t fitted_through = 0;  // History::recorded() when it was fitted
  std::int64_t scored_through = 0;
  std::vector<BatchMakespans> scores = {};  // of the served table's latest batches, oldest first
  bool is_over = false;        // the challenger has been judged, and the next is not yet fitted
  BandTimes baseline_us = {};  // added over this challenger's batches, as is the next
  BandTimes challenger_us = {};
  int refits = 0;  // since the last fit from nothing
};

enum class Verdict { kKeep, kChallenger, kBaseline };

// The newest `own` entries are the current challenger's. The older ones are from earlier
// challengers, and help to tell a small gain from noise.
Verdict judge(std::span<const BatchMakespans> scores, int own, bool may_take_over = true);

}  // namespace tempod::inline solver
