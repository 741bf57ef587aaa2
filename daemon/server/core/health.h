// Says whether a group's tables are being applied, as its ranks acknowledge them, and if not, why.
#pragma once

#include <optional>
#include <string>

#include "daemon/server/core/table_board.h"

namespace tempod::inline server {

struct Symptoms {
  TableBoard::Progress tables;
  bool stepping = false;            // a rank has reported a step lately
  std::string dropping;             // why steps are being dropped, if they are
  std::optional<int> lagging_rank;  // one that has not applied tables published a while ago
};

// Sets `health` and `note`, from the rest of `status` and the symptoms.
void diagnose(v1::GroupStatus& status, const Symptoms& symptoms);

}  // namespace tempod::inline server
