#pragma once

#include <optional>
#include <string_view>

namespace tempod::inline model {

// In place of a policy or a mode, it withdraws the operator's choice.
inline constexpr std::string_view kDefaultChoice = "default";

template <typename Value>
std::optional<Value> parse_choice(std::string_view name, Value (*parse)(std::string_view)) {
  return name == kDefaultChoice ? std::nullopt : std::optional(parse(name));
}

}  // namespace tempod::inline model
