// What the operator has chosen with tempoctl. It goes before the configuration, and by a group's
// name, so it outlives a launch.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/model/mode.h"
#include "daemon/model/policy.h"

namespace tempod {

// In place of a policy or a mode, it withdraws the choice.
inline constexpr std::string_view kDefaultChoice = "default";

template <typename Value>
std::optional<Value> parse_choice(std::string_view name, Value (*parse)(std::string_view)) {
  return name == kDefaultChoice ? std::nullopt : std::optional(parse(name));
}

template <typename Value>
struct Choices {
  std::optional<Value> all = {};
  std::map<std::string, Value> by_name = {};

  std::optional<Value> of(const std::string& group) const {
    const auto chosen = by_name.find(group);
    return chosen != by_name.end() ? chosen->second : all;
  }

  // An empty name means every group, and no value withdraws the choice.
  void set(const std::string& group, std::optional<Value> value) {
    if (group.empty()) {
      *this = {value};
    } else if (value) {
      by_name[group] = *value;
    } else {
      by_name.erase(group);
    }
  }
};

struct OperatorChoices {
  Choices<Policy> policies = {};
  Choices<Mode> modes = {};
};

// In versioned JSON. No file means no choices; a damaged one is refused, since it may have held an
// order to keep a group off.
OperatorChoices read_choices(const std::string& path);
void write_choices(const std::string& path, const OperatorChoices& choices);

}  // namespace tempod
