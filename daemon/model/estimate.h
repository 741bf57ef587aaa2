// A cost for hardware that nobody has timed, from the experts' shape and the GPU's data sheet.
#pragma once

#include "daemon/model/profile.h"

namespace tempod::inline model {

// `hardware` needs a shape. An unknown GPU or data type is assumed, and the source says so.
Profile estimate_profile(const Hardware& hardware);

// gamma for a link that carries `gigabytes_per_s` each way: a token goes out in 8 bits if the
// experts multiply in 8 or fewer, else in 16, and comes back in 16.
double traffic_per_token_us(const Hardware& hardware, double gigabytes_per_s);

// Rounds to four significant digits, which is more than an estimate or a fit resolves.
double to_four_digits(double value);

}  // namespace tempod::inline model
