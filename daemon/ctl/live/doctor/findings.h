// What is wrong, as a pure function of a probe.
#pragma once

#include <string>
#include <vector>

#include "daemon/ctl/live/doctor/probe.h"

namespace tempod::inline ctl {

// kError: tempod is not doing its work. kWarning: it could do better, or soon will not.
enum class Level { kError, kWarning, kNote };

struct Finding {
  Level level;
  std::string check;  // for scripts; docs/monitoring.md lists them
  std::string problem;
  std::string fix;
  std::string group = {};  // empty if it is about no group
  std::string launch = {};
};

using Findings = std::vector<Finding>;

// Worst first.
Findings findings_of(const Probe& probe);
Findings findings_of(const v1::GroupStatus& group);

}  // namespace tempod::inline ctl
