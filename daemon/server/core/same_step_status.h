#pragma once

#include "daemon/server/core/group_tables.h"

namespace tempod::inline server {

// Sets `status.same_step` for a group whose ranks hold the same tokens: whether same-step dispatch
// is active, and if not, why. It reads the other fields of `status`, and describes the size class
// with the most recent steps.
void describe_same_step(const Hello& group, const GroupTables::Summary& tables,
                        v1::GroupStatus& status);

}  // namespace tempod::inline server
