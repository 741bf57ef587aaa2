// 95% confidence intervals around a measured gain.
#pragma once

#include <optional>

namespace tempod::inline planner {

// The logarithm of the second policy's step time over the first's.
struct LogRatio {
  double value = 0;
  double standard_error = 0;
  double degrees_of_freedom = 0;  // at least 2
};

enum class Looks {
  kOnce,      // at a time that was fixed beforehand: Student's interval
  kRepeated,  // a confidence sequence, which holds at all looks together, and so at any stop
};

// Parts of the first policy's time that the second saves; a loss is negative.
struct GainInterval {
  double gain = 0;
  double low = 0;
  double high = 0;
};

// Nothing if the pairs are too few to bound it.
std::optional<GainInterval> interval_of(const std::optional<LogRatio>& ratio, Looks looks);

// How many times as many pairs it takes to show a gain of that size in four runs of five.
double effort_to_show(const LogRatio& ratio, double gain);

}  // namespace tempod::inline planner
