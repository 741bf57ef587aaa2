#include "daemon/model/cost.h"

#include "proto/base/error.h"

namespace tempod::inline model {

void require_time(std::string_view name, double us, std::string_view owner) {
  constexpr double kMaxMicroseconds = 1e9;
  if (!(us >= 0 && us <= kMaxMicroseconds)) {
    refuse(owner, name, " is ", us, "; it must be a time from 0 to 1e9 microseconds");
  }
}

void Cost::validate() const {
  for (const CostTerm& term : kCostTerms) {
    if (term.is_time()) require_time(term.name, term.value_in(*this), "cost.");
  }
  require_range("cost.tile", tile, 1, kMaxTileTokens);
}

Cost Cost::without_traffic() const {
  Cost cost = *this;
  for (const CostTerm& term : kCostTerms) {
    if (term.line == CostLine::kTraffic) cost.*term.time_us = 0;
  }
  return cost;
}

Cost Cost::for_group(bool same_tokens) const {
  if (same_tokens) return without_traffic();
  Cost cost = *this;
  cost.delta = 0;
  return cost;
}

void require_cost_error(double factor) {
  if (!(factor >= 1 && factor <= 100)) {
    refuse("cost_error is ", factor, "; it must be a factor from 1, for an exact cost, to 100");
  }
}

}  // namespace tempod::inline model
