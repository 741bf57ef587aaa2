// What tempod would gain for a group, what holds that back, and what to do next. Every figure comes
// from replays on a sample of the layers, with the same batches for each choice.
#pragma once

#include <optional>
#include <vector>

#include "daemon/planner/advice/choices.h"
#include "daemon/planner/replay/regime.h"

namespace tempod::inline planner {

struct AdviceOptions {
  Baseline baseline = Baseline::kUniform;
  std::vector<int> sizes = {8, 32, 128, 512};  // tokens a rank; each counts the same
  Stakes stakes = {};
  std::optional<int> layers = {};  // to play; by default, as many as take a few seconds
};

// Modelled makespans on the current placement, in descending order but for noise.
struct SizeAdvice {
  int tokens_per_rank = 0;
  Regime regime = Regime::kMixed;  // under the baseline
  double baseline_us = 0;
  double tempo_us = 0;
  double any_dispatch_us = 0;  // these two are Headroom's
  double even_us = 0;
};

enum class Limit {
  kNoReplicas,
  kPlacement,  // no dispatch can relieve the slowest rank
  kChance,     // only a dispatcher that sees each batch could
  // The ranks are nearly even, and this takes the rest:
  kWeights,
  kCompute,
  kCommunication,
};

struct Advice {
  int layers_played = 0;
  std::string workload = {};  // the description of the largest size's, which reuses most
  std::vector<SizeAdvice> sizes = {};
  Regime regime = Regime::kMixed;
  // Parts of the baseline's expert time, as means over the sizes.
  double gain = 0;
  double any_dispatch_gain = 0;
  double even_gain = 0;
  Limit limit = Limit::kPlacement;
  std::vector<Alternative> choices = {};  // the first changes nothing
  Alternative best = {};
};

Advice advise(const Setup& setup, const AdviceOptions& options);

}  // namespace tempod::inline planner
