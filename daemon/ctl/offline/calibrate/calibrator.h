// Runs the Python part of calibration, which docs/profiles.md describes.
#pragma once

#include <string>
#include <vector>

#include "daemon/model/profile.h"

namespace tempod::inline ctl {

// Runs `python -m tempod.calibrate` with `flags` to its end. All that it prints goes to standard
// error. Returns its exit status; if that is not 0, it has said why. An empty `python` is
// $TEMPOD_PYTHON, else python3.
int run_calibrator(std::string python, const std::vector<std::string>& flags);

// What the calibrator really timed, from its record beside `timings_path`.
Hardware read_timed_hardware(const std::string& timings_path);

}  // namespace tempod::inline ctl
