#include "daemon/server/core/group_costs.h"

namespace tempod::inline server {

std::shared_ptr<const GroupCosts> costs_for(const Hello& hello, const Config& config) {
  const GroupConfig own = config.group(hello.group);
  const auto& pinned = own.profile ? own.profile : config.profile;
  const GroupShape& shape = hello.shape;

  auto costs = std::make_shared<GroupCosts>();
  costs->choice = pinned ? ProfileChoice{*pinned, warning_for(*pinned, hello.hardware)}
                         : choose_profile(config.known_profiles, hello.hardware);
  if (Profile& profile = costs->choice.profile; !mismatch(profile, hello.hardware).empty()) {
    profile.cost_error = std::max(profile.cost_error, kUnknownCostError);
  }
  costs->speeds = own.speeds;
  // Where every rank holds every token, there is no all-to-all.
  if (shape.has_same_tokens()) {
    for (SizedCost& each : costs->choice.profile.costs) each.cost = each.cost.without_traffic();
  }
  for (int index = 0; index < kSizeClasses; ++index) {
    costs->clusters[index] = {costs->choice.profile.cost_for(index), own.speeds,
                              shape.ranks_per_node, costs->choice.profile.cost_error};
    costs->clusters[index].validate(shape.ranks);
  }
  return costs;
}

}  // namespace tempod::inline server
