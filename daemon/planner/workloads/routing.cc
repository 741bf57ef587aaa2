#include "daemon/planner/workloads/routing.h"

#include <fmt/core.h>

#include <algorithm>

namespace tempod::inline planner {

std::vector<int> evenly_spaced(int count, int wanted) {
  std::vector<int> chosen(std::min(count, wanted));
  const int size = static_cast<int>(chosen.size());
  for (int at = 0; at < size; ++at) chosen[at] = (2 * at + 1) * count / (2 * size);
  return chosen;
}

std::string dense_layers_note(const std::vector<bool>& dense) {
  const auto dropped = std::ranges::count(dense, true);
  return dropped > 0 ? fmt::format(" (dense layers dropped: {})", dropped) : "";
}

}  // namespace tempod::inline planner
