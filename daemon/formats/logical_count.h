// SGLang's record of how often each expert was picked: {"logical_count": [layers][experts]} or
// [steps][layers][experts], as JSON or as a .pt. It is read as a stream, so memory does not grow
// with the steps.
#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <vector>

#include "proto/base/error.h"

namespace tempod::inline formats {

inline constexpr double kMaxLogicalCount = 1e18;

struct LogicalCount {
  // `rows` is [layers of the file][experts]. Refuses a record that holds only zeros.
  LogicalCount(std::vector<std::vector<double>> rows, std::int64_t busy_steps);

  std::vector<std::vector<double>> totals;  // [layers][experts], over all steps
  std::vector<bool> dense;  // [layers of the file]: a row of zeros, left out of `totals`
  std::int64_t steps;       // how many have any counts
};

// Thrown at JSON that read_server_responses takes.
struct IsServerResponse : InputError {
  IsServerResponse() : InputError("this is a server's response, with no logical_count") {}
};

LogicalCount read_logical_count(std::istream& json);
LogicalCount read_logical_count_pt(const std::string& path);

}  // namespace tempod::inline formats
