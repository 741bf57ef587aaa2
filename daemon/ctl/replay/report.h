// What tempoctl replay prints, for people and for scripts.
#pragma once

#include <optional>
#include <string>

#include "daemon/ctl/common/setup_flags.h"
#include "daemon/ctl/replay/rank_bars.h"
#include "daemon/replay/comparison.h"

namespace tempod {

struct ReplayReport {
  const ChosenSetup& chosen;
  const Scenario& scenario;
  const StockComparison& comparison;
  std::optional<double> slot_gigabytes;  // if the model's shape is known
  std::optional<RankBars> bars = {};

  std::string text() const;
  std::string json() const;
};

}  // namespace tempod
