#include "daemon/server/core/choices.h"

namespace tempod::inline server {

void OperatorChoices::set_policy(const std::string& group, std::span<const int> layers,
                                 std::optional<Policy> policy) {
  if (layers.empty()) {
    policies.set(group, policy);
    std::erase_if(layer_policies,
                  [&](const auto& entry) { return group.empty() || entry.first == group; });
    return;
  }
  std::map<int, Policy>& own = layer_policies[group];
  for (const int layer : layers) {
    if (policy) {
      own[layer] = *policy;
    } else {
      own.erase(layer);
    }
  }
  if (own.empty()) layer_policies.erase(group);
}

// A group that resumes needs an entry only while all others are frozen.
void OperatorChoices::set_frozen(const std::string& group, bool value) {
  const bool is_exception = !group.empty() && frozen.all.value_or(false);
  frozen.set(group, value || is_exception ? std::optional(value) : std::nullopt);
}

std::set<std::string> OperatorChoices::group_names() const {
  std::set<std::string> names;
  const auto add = [&](const auto& by_name) {
    for (const auto& entry : by_name) names.insert(entry.first);
  };
  add(policies.by_name);
  add(modes.by_name);
  add(frozen.by_name);
  add(layer_policies);
  return names;
}

GroupSettings OperatorChoices::settings_for(const std::string& group, const Config& config) const {
  const GroupConfig own = config.group(group);
  GroupSettings settings{.policy = policies.of(group).value_or(own.policy.value_or(config.policy)),
                         .mode = modes.of(group).value_or(own.mode.value_or(config.mode)),
                         .frozen = frozen.of(group).value_or(false)};
  if (layer_policies.contains(group)) settings.layer_policies = layer_policies.at(group);
  return settings;
}

}  // namespace tempod::inline server
