#pragma once

#include <string>

#include "daemon/ctl/offline/setup_flags.h"
#include "daemon/formats/placement_file.h"
#include "daemon/planner/advice/replacement.h"

namespace tempod::inline ctl {

struct PlaceReport {
  const ChosenSetup& chosen;
  const ReplaceOptions& options;
  const Replacement& result;
  PlacementFormat format;
  const std::string& output;

  std::string text() const;
  std::string json() const;
};

}  // namespace tempod::inline ctl
