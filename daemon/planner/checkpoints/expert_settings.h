#pragma once

#include "daemon/planner/checkpoints/source_folder.h"

namespace tempod::inline planner {

// Quantisers list modules by name. Refuses settings that name some of a layer's experts and not
// the others, since they would come to mean other weights.
void refuse_settings_by_expert(const SourceFolder& folder, int experts);

}  // namespace tempod::inline planner
