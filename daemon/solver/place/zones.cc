#include "daemon/solver/place/zones.h"

#include <utility>

#include "daemon/solver/place/eplb.h"

namespace tempod::inline solver {

std::vector<Zone> pack_groups(std::span<const double> load, const PlaceGoal& goal) {
  const int group_size = static_cast<int>(load.size()) / goal.groups;
  std::vector<double> group_load(goal.groups);
  for (int expert = 0; expert < std::ssize(load); ++expert) {
    group_load[expert / group_size] += load[expert];
  }
  const std::vector<int> packed = balanced_packing(group_load, goal.zones());
  std::vector<Zone> zones(goal.zones());
  for (int at = 0; at < goal.groups; ++at) {
    Zone& zone = zones[at / (goal.groups / goal.zones())];
    for (int expert = packed[at] * group_size; expert < (packed[at] + 1) * group_size; ++expert) {
      zone.experts.push_back(expert);
      zone.load.push_back(load[expert]);
    }
  }
  return zones;
}

bool keeps_groups(const Placement& placement, const PlaceGoal& goal) {
  const int group_size = placement.experts() / goal.groups;
  const int zone_slots = placement.slots() / goal.zones();
  for (int expert = 0; expert < placement.experts(); ++expert) {
    const int zone = placement.replicas().of(expert - expert % group_size).front() / zone_slots;
    for (const int slot : placement.replicas().of(expert)) {
      if (slot / zone_slots != zone) return false;
    }
  }
  return true;
}

Placement eplb_placement(std::span<const double> load, const PlaceGoal& goal) {
  goal.validate(static_cast<int>(load.size()));
  std::vector<std::int32_t> phy2log;
  for (const Zone& zone : pack_groups(load, goal)) {
    const Placement part =
        eplb_placement(zone.load, goal.ranks / goal.zones(), goal.slots / goal.zones());
    for (const int index : part.phy2log()) phy2log.push_back(zone.experts[index]);
  }
  return {goal.ranks, static_cast<int>(load.size()), std::move(phy2log)};
}

}  // namespace tempod::inline solver
