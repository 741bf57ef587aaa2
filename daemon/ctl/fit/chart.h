#pragma once

#include <string>

#include "daemon/ctl/fit/fit_profile.h"

namespace tempod {

// An SVG with a chart for each fit: the timings as dots, and the model as lines.
std::string fit_chart(const FitReport& report);

}  // namespace tempod
