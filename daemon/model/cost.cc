#include "daemon/model/cost.h"

#include "proto/base/error.h"

namespace tempod::inline model {

void Cost::validate() const {
  constexpr double kMaxMicroseconds = 1e9;
  for (const CostTerm& term : kCostTerms) {
    const double value = term.value_in(*this);
    if (term.is_time() && !(value >= 0 && value <= kMaxMicroseconds)) {
      refuse("cost.", term.name, " is ", value, "; it must be a time from 0 to 1e9 microseconds");
    }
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

void require_cost_error(double factor) {
  if (!(factor >= 1 && factor <= 100)) {
    refuse("cost_error is ", factor, "; it must be a factor from 1, for an exact cost, to 100");
  }
}

}  // namespace tempod::inline model
