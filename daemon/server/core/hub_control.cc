// The hub's side for operators: their choices, and a new configuration.
#include <fmt/format.h>

#include "daemon/formats/input_file.h"
#include "daemon/model/choice.h"
#include "daemon/server/core/choices_file.h"
#include "daemon/server/core/hub.h"

namespace tempod::inline server {

// A choice takes effect even on a full disk, and no lease waits for the disk.
void Hub::choose(const std::string& group, const std::string& what,
                 const std::function<void()>& change) {
  const std::lock_guard one_at_a_time(control_mutex_);
  {
    const std::lock_guard lock(mutex_);
    if (!group.empty()) check_name("a group's name", group);
    if (!group.empty() && !known_names({}).contains(group)) {
      refuse("there is no group ", group, "; `tempoctl status` lists them");
    }
    change();
    for (const auto& [key, each] : groups_) each->steer(choices_.steering_of(key.first, config_));
  }
  wake();
  spdlog::info("{}: {}", group.empty() ? "every group" : "group " + group, what);
  try {
    if (!state_file_.empty()) write_choices(state_file_, choices_);
  } catch (const std::exception& error) {
    refuse("the choice is in force, but a restart would lose it: ", error.what());
  }
}

void Hub::check_layers(const std::string& group, std::span<const int> layers) const {
  if (group.empty()) refuse("layers are of one group; name it with --group");
  int most = 0;
  for (const auto& [key, each] : groups_) {
    if (key.first == group) most = std::max(most, each->first().shape.layers);
  }
  for (const int layer : layers) {
    require_range("a layer", layer, 0, (most > 0 ? most : kMaxLayers) - 1);
  }
}

void Hub::set_policy(const std::string& group, std::optional<Policy> policy,
                     std::span<const int> layers) {
  require_range("the number of layers", std::ssize(layers), 0, kMaxLayers);
  const std::string whose =
      layers.empty() ? "" : fmt::format(" for layers {}", fmt::join(layers, ","));
  choose(group, fmt::format("policy {}{}", policy ? name_of(*policy) : kDefaultChoice, whose), [&] {
    // Withdrawing may name layers that an earlier launch had.
    if (!layers.empty() && (policy || group.empty())) check_layers(group, layers);
    choices_.set_policy(group, layers, policy);
  });
}

void Hub::set_mode(const std::string& group, std::optional<Mode> mode) {
  choose(group, fmt::format("mode {}", mode ? name_of(*mode) : kDefaultChoice),
         [&] { choices_.modes.set(group, mode); });
}

void Hub::set_frozen(const std::string& group, bool frozen) {
  choose(group, frozen ? "frozen" : "resumed", [&] { choices_.set_frozen(group, frozen); });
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
    group->steer(choices_.steering_of(key.first, config_));
  }
  wake();
}

void Hub::announce_stop() {
  const std::lock_guard lock(mutex_);
  for (const auto& entry : groups_) entry.second->abort_streams("tempod is stopping");
}

}  // namespace tempod::inline server
