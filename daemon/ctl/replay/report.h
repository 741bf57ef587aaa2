// What tempoctl replay prints, for people and for scripts.
#pragma once

#include <string>
#include <vector>

#include "daemon/ctl/common/setup_flags.h"
#include "daemon/ctl/replay/rank_bars.h"

namespace tempod {

struct ReplayReport {
  const ChosenSetup& chosen;
  const Scenario& scenario;
  std::vector<PolicyResult> results;  // of all of kPolicies
  std::optional<RankBars> bars = {};

  const PolicyResult& of(Policy policy) const;
  std::string text() const;
  std::string json() const;
};

}  // namespace tempod
