#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "proto/base/error.h"

namespace tempod::inline model {

// In shadow, tables are made and judged but not sent. Off, they are not made.
enum class Mode { kOff, kShadow, kOn };

inline constexpr std::array<std::string_view, 3> kModeNames{"off", "shadow", "on"};

inline std::string_view name_of(Mode mode) { return kModeNames[static_cast<int>(mode)]; }

inline Mode parse_mode(std::string_view name) {
  const auto found = std::ranges::find(kModeNames, name);
  if (found == kModeNames.end()) refuse("the mode must be off, shadow or on");
  return static_cast<Mode>(found - kModeNames.begin());
}

}  // namespace tempod::inline model
