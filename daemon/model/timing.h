// Measured times, as the fit takes them.
#pragma once

#include <cstdint>

#include "daemon/model/cost.h"

namespace tempod::inline model {

// One rank's experts, with the tokens spread evenly over them. An all-to-all has no experts.
struct Timing {
  std::int64_t active = 0;
  std::int64_t tokens = 0;  // at least `active`
  double time_us = 0;
  std::int64_t batch_picks = 0;  // of the whole batch, if every rank held it

  double modelled_us(const Cost& cost) const {
    return cost.time(load(cost.tile)) + cost.delta * batch_picks;
  }

  RankLoad load(std::int64_t tile) const {
    if (active == 0) return {.tokens = tokens};
    const Cost tiled{.tile = tile};
    const std::int64_t each = tokens / active;
    const std::int64_t fuller = tokens % active;
    return {active, tokens,
            fuller * tiled.tiles_of(each + 1) + (active - fuller) * tiled.tiles_of(each)};
  }

  bool operator==(const Timing&) const = default;
};

}  // namespace tempod::inline model
