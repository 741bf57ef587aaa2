// The hub's side for operators: their choices, and a new configuration.
#include "daemon/formats/input_file.h"
#include "daemon/server/core/hub.h"

namespace tempod {

GroupConfig Hub::settings_of(const std::string& name) const {
  const auto named = config_.groups.find(name);
  GroupConfig settings = named != config_.groups.end() ? named->second : GroupConfig{};
  settings.policy = choices_.policies.of(name).value_or(settings.policy.value_or(config_.policy));
  settings.mode = choices_.modes.of(name).value_or(settings.mode.value_or(config_.mode));
  return settings;
}

void Hub::apply_choices(const std::string& name, Group& group) const {
  const GroupConfig settings = settings_of(name);
  group.tables().set_policy(*settings.policy);
  group.tables().set_mode(*settings.mode);
}

std::set<std::string> Hub::known_names() const {
  std::set<std::string> names;
  for (const auto& entry : groups_) names.insert(entry.first.first);
  for (const auto& entry : config_.groups) names.insert(entry.first);
  for (const auto& entry : choices_.policies.by_name) names.insert(entry.first);
  for (const auto& entry : choices_.modes.by_name) names.insert(entry.first);
  return names;
}

v1::Policies Hub::policies() {
  v1::Policies shown;
  for (const Policy policy : kPolicies) shown.add_available(std::string(name_of(policy)));
  const std::lock_guard lock(mutex_);
  shown.set_default_policy(std::string(name_of(*settings_of("").policy)));
  for (const std::string& name : known_names()) {
    (*shown.mutable_groups())[name] = name_of(*settings_of(name).policy);
  }
  return shown;
}

v1::Modes Hub::modes() {
  v1::Modes shown;
  const std::lock_guard lock(mutex_);
  shown.set_default_mode(std::string(name_of(*settings_of("").mode)));
  for (const std::string& name : known_names()) {
    (*shown.mutable_groups())[name] = name_of(*settings_of(name).mode);
  }
  return shown;
}

// A choice takes effect even on a full disk, and no lease waits for the disk.
template <typename Value>
void Hub::choose(Choices<Value>& choices, const char* what, const std::string& group,
                 std::optional<Value> value) {
  const std::lock_guard one_at_a_time(control_mutex_);
  {
    const std::lock_guard lock(mutex_);
    if (!group.empty()) check_name("a group's name", group);
    if (!group.empty() && !known_names().contains(group)) {
      refuse("there is no group ", group, "; `tempoctl status` lists them");
    }
    choices.set(group, value);
    for (const auto& [key, each] : groups_) apply_choices(key.first, *each);
  }
  wake();
  spdlog::info("the {} of {} is now {}", what, group.empty() ? "every group" : group,
               value ? name_of(*value) : kDefaultChoice);
  try {
    if (!state_file_.empty()) write_choices(state_file_, choices_);
  } catch (const std::exception& error) {
    refuse("the ", what, " is in force, but a restart would lose it: ", error.what());
  }
}

void Hub::set_policy(const std::string& group, std::optional<Policy> policy) {
  choose(choices_.policies, "policy", group, policy);
}

void Hub::set_mode(const std::string& group, std::optional<Mode> mode) {
  choose(choices_.modes, "mode", group, mode);
}

void Hub::reconfigure(Config config) {
  const std::lock_guard lock(mutex_);
  // All are made before any is used, since one may be refused.
  std::vector<std::shared_ptr<const GroupCosts>> costs;
  costs.reserve(groups_.size());
  for (const auto& entry : groups_) {
    const Hello& first = entry.second->first();
    costs.push_back(naming("group " + first.group, [&] { return costs_for(first, config); }));
  }
  config_ = std::move(config);
  auto cost = costs.begin();
  for (const auto& [key, group] : groups_) {
    group->tables().set_costs(*cost++);
    apply_choices(key.first, *group);
  }
  wake();
}

}  // namespace tempod
