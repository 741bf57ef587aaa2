#pragma once

#include <string>

#include "daemon/ctl/offline/fit/fit_profile.h"

namespace tempod::inline ctl {

// An SVG with a chart for each fit: the timings as dots, and the model as lines.
std::string fit_chart(const FitReport& report);

}  // namespace tempod::inline ctl
