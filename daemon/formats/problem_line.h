// One line of `tempoctl solve`'s input. docs/reference.md describes it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/model/cluster.h"

namespace tempod::inline formats {

inline constexpr std::size_t kMaxProblemBytes = 16 << 20;
inline constexpr int kMaxProblemBatches = 1024;

struct ProblemLine {
  int ranks = 0;
  std::vector<std::int32_t> phy2log = {};
  Cluster cluster = {};
  std::vector<std::vector<Count>> batches = {};  // [batches][experts], oldest first
  bool is_history = false;                       // else there is one batch, to be dispatched
  std::vector<std::string> ignored_keys = {};

  int experts() const { return static_cast<int>(batches.front().size()); }
};

// Checks types and sizes. Whether `phy2log` is a placement is left to Placement.
ProblemLine parse_problem_line(std::string_view line);

}  // namespace tempod::inline formats
