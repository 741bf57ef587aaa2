// The parts of GroupRegistry that answer read-only requests.
#include "daemon/server/core/registry.h"

namespace tempod::inline server {

std::vector<std::shared_ptr<Group>> GroupRegistry::groups_for(const Caller& caller) const {
  std::vector<std::shared_ptr<Group>> visible;
  for (const auto& [key, group] : groups_) {
    if (caller.is_operator() || group->owners().has(caller)) visible.push_back(group);
  }
  return visible;
}

std::set<std::string> GroupRegistry::known_names(const Caller& caller) const {
  std::set<std::string> names;
  for (const auto& group : groups_for(caller)) names.insert(group->first().group);
  if (!caller.is_operator()) return names;
  for (const auto& entry : config_.groups) names.insert(entry.first);
  names.merge(choices_.group_names());
  return names;
}

v1::Status GroupRegistry::status(const Caller& caller, const v1::StatusRequest& request) {
  v1::Status status;
  status.set_version(TEMPOD_VERSION);
  status.set_protocol(kProtocolVersion);
  refusals_.describe(caller, status);
  std::unique_lock lock(mutex_);
  const auto groups = groups_for(caller);
  lock.unlock();
  for (const auto& group : groups) group->describe(*status.add_groups(), request);
  return status;
}

std::shared_ptr<Group> GroupRegistry::running_group(const Caller& caller, const std::string& name) {
  if (!name.empty()) check_name("a group's name", name);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Group> found;
  for (const auto& group : groups_for(caller)) {
    const std::string& its_name = group->first().group;
    if (group->empty_since() || !(name.empty() || its_name == name)) continue;
    if (found && found->first().group != its_name) {
      refuse("several groups are running, such as ", its_name, "; choose one with --group");
    }
    if (!found || group->last_report() > found->last_report()) found = group;
  }
  if (!found) {
    refuse("no group ", name, name.empty() ? "" : " ", "is running; `tempoctl status` lists them");
  }
  return found;
}

// Whether the name has launches, and none of them can use same-step dispatch.
bool GroupRegistry::keeps_tables(const std::string& name) const {
  bool launched = false;
  for (const auto& [key, group] : groups_) {
    if (key.first != name) continue;
    if (group->first().shape.same_step) return false;
    launched = true;
  }
  return launched;
}

v1::Policies GroupRegistry::policies(const Caller& caller) {
  v1::Policies shown;
  for (const Policy policy : kPolicies) shown.add_available(std::string(name_of(policy)));
  const std::lock_guard lock(mutex_);
  shown.set_default_policy(std::string(name_of(choices_.settings_for("", config_).policy)));
  for (const std::string& name : known_names(caller)) {
    GroupSettings settings = choices_.settings_for(name, config_);
    if (keeps_tables(name)) settings = settings.without_same_step();
    (*shown.mutable_groups())[name] = name_of(settings.policy);
    for (const auto& [layer, policy] : settings.layer_policies) {
      (*(*shown.mutable_layers())[name].mutable_policies())[layer] = name_of(policy);
    }
  }
  return shown;
}

v1::Modes GroupRegistry::modes(const Caller& caller) {
  v1::Modes shown;
  const std::lock_guard lock(mutex_);
  const GroupSettings otherwise = choices_.settings_for("", config_);
  shown.set_default_mode(std::string(name_of(otherwise.mode)));
  shown.set_default_frozen(otherwise.frozen);
  for (const std::string& name : known_names(caller)) {
    const GroupSettings settings = choices_.settings_for(name, config_);
    (*shown.mutable_groups())[name] = name_of(settings.mode);
    (*shown.mutable_frozen())[name] = settings.frozen;
  }
  return shown;
}

}  // namespace tempod::inline server
