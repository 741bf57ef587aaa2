#include "daemon/model/placement.h"

#include <utility>

namespace tempod::inline model {
namespace {

int checked_slots_per_rank(int ranks, int experts, std::size_t slots) {
  check_layer_shape(ranks, experts, static_cast<long long>(slots));
  return static_cast<int>(slots) / ranks;
}

}  // namespace

Placement::Placement(int ranks, int experts, std::vector<std::int32_t> phy2log)
    : ranks_(ranks),
      slots_per_rank_(checked_slots_per_rank(ranks, experts, phy2log.size())),
      phy2log_(std::move(phy2log)),
      replicas_(experts, phy2log_) {
  replicated_.reserve(slots() - experts);
  for (int expert = 0; expert < experts; ++expert) {
    if (replicas_.of(expert).size() > 1) replicated_.push_back(expert);
  }
}

}  // namespace tempod::inline model
