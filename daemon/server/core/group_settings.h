#pragma once

#include <map>

#include "daemon/model/mode.h"
#include "daemon/model/policy.h"

namespace tempod::inline server {

// What is in force for one group, from the operator's choices and the configuration.
struct GroupSettings {
  Policy policy = Policy::kSameStep;
  std::map<int, Policy> layer_policies = {};
  Mode mode = Mode::kOn;
  bool frozen = false;  // tables stay as they are

  Policy policy_of_layer(int layer) const {
    const auto own = layer_policies.find(layer);
    return own != layer_policies.end() ? own->second : policy;
  }
  bool solves() const { return mode != Mode::kOff && !frozen; }

  // For a group that cannot use same-step dispatch: that policy becomes tempo.
  GroupSettings without_same_step() const {
    GroupSettings tables = *this;
    const auto replace = [](Policy& each) {
      if (each == Policy::kSameStep) each = Policy::kTempo;
    };
    replace(tables.policy);
    for (auto& [layer, own] : tables.layer_policies) replace(own);
    return tables;
  }

  bool operator==(const GroupSettings&) const = default;
};

}  // namespace tempod::inline server
