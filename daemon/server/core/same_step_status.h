#pragma once

#include "daemon/server/core/table_board.h"

namespace tempod::inline server {

// Says whether a group with the same tokens has same-step dispatch, and if not, why. It goes by the
// rest of `status`, and by the size class with the most recent steps.
void describe_same_step(const Hello& group, const TableBoard::Progress& tables,
                        v1::GroupStatus& status);

}  // namespace tempod::inline server
