// What tempoctl replay prints, for people and for scripts.
#pragma once

#include <string>
#include <vector>

#include "daemon/replay/evaluate.h"

namespace tempod {

struct ReplayReport {
  const Scenario& scenario;
  Baseline baseline;
  std::vector<PolicyResult> results;  // of all of kPolicies

  std::string text() const;
  std::string json() const;
};

}  // namespace tempod
