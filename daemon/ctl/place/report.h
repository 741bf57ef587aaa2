#pragma once

#include <string>

#include "daemon/ctl/common/setup_flags.h"
#include "daemon/formats/placement_file.h"
#include "daemon/replay/replacement.h"

namespace tempod {

struct PlaceReport {
  const ChosenSetup& chosen;
  const ReplaceOptions& options;
  const Replacement& result;
  PlacementFormat format;
  const std::string& output;

  std::string text() const;
  std::string json() const;
};

}  // namespace tempod
