#include "daemon/model/cost.h"

#include <utility>

#include "proto/base/error.h"

namespace tempod::inline model {

void Cost::validate() const {
  constexpr double kMaxMicroseconds = 1e9;
  for (const auto& [name, value] : {std::pair{"a", a},
                                    {"b", b},
                                    {"b2", b2},
                                    {"c", c},
                                    {"beta", beta},
                                    {"c2", c2},
                                    {"gamma", gamma}}) {
    if (!(value >= 0 && value <= kMaxMicroseconds)) {
      refuse("cost.", name, " is ", value, "; it must be a time from 0 to 1e9 microseconds");
    }
  }
  require_range("cost.tile", tile, 1, 1 << 30);
}

}  // namespace tempod::inline model
