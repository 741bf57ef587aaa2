// Says whether a group's tables are being applied, as its ranks acknowledge them, and if not, why.
#pragma once

#include <optional>
#include <string>

#include "daemon/server/core/group_tables.h"

namespace tempod::inline server {

struct HealthInputs {
  GroupTables::Summary tables;
  bool stepping = false;            // a rank has reported a step lately
  std::string drop_reason;          // why steps are being dropped, if they are
  std::optional<int> lagging_rank;  // one that has not applied tables published a while ago
};

// Sets `health` and `note`, from `inputs` and the other fields of `status`.
void set_health(v1::GroupStatus& status, const HealthInputs& inputs);

}  // namespace tempod::inline server
