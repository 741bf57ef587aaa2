// SGLang's record of how often each expert was picked: {"logical_count": [layers][experts]} or
// [steps][layers][experts]. It is read as a stream, so memory does not grow with the steps.
#pragma once

#include <cstdint>
#include <istream>
#include <vector>

namespace tempod {

struct LogicalCount {
  std::vector<std::vector<double>> totals = {};  // [layers][experts], over all steps
  int dense_layers = 0;                          // rows of zeros, left out of `totals`
  std::int64_t steps = 0;                        // those that are not all zero
};

// Refuses a record that holds only zeros.
LogicalCount read_logical_count(std::istream& input);

}  // namespace tempod
