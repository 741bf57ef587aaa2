// What the operator has chosen with tempoctl. It goes before the configuration, and by a group's
// name, so it outlives a launch.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "daemon/server/core/config.h"
#include "daemon/server/core/steering.h"

namespace tempod::inline server {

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
  Choices<bool> frozen = {};
  std::map<std::string, std::map<int, Policy>> layer_policies = {};  // by group

  // As Choices::set. With no `layers`, it replaces the choices for single ones too.
  void set_policy(const std::string& group, std::span<const int> layers,
                  std::optional<Policy> policy);
  void set_frozen(const std::string& group, bool value);

  std::set<std::string> group_names() const;
  Steering steering_of(const std::string& group, const Config& config) const;
};

}  // namespace tempod::inline server
