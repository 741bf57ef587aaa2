#pragma once

#include <optional>
#include <string_view>

namespace tempod::inline model {

// Given in place of a policy or a mode, it clears the operator's override.
inline constexpr std::string_view kDefaultChoice = "default";

template <typename Value>
std::optional<Value> parse_choice(std::string_view name, Value (*parse)(std::string_view)) {
  return name == kDefaultChoice ? std::nullopt : std::optional(parse(name));
}

}  // namespace tempod::inline model
