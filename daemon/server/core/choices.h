// What the operator has chosen with tempoctl. Choices override the configuration. They are kept by
// group name, so they outlive a launch.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "daemon/server/core/config.h"
#include "daemon/server/core/group_settings.h"

namespace tempod::inline server {

// A choice for all groups, with exceptions by group name.
template <typename Value>
struct PerGroup {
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
  PerGroup<Policy> policies = {};
  PerGroup<Mode> modes = {};
  PerGroup<bool> frozen = {};
  std::map<std::string, std::map<int, Policy>> layer_policies = {};  // by group

  // As PerGroup::set. With no `layers`, it also clears the choices for single layers.
  void set_policy(const std::string& group, std::span<const int> layers,
                  std::optional<Policy> policy);
  void set_frozen(const std::string& group, bool value);

  std::set<std::string> group_names() const;
  GroupSettings settings_for(const std::string& group, const Config& config) const;
};

}  // namespace tempod::inline server
