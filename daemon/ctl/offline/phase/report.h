// A phase diagram, in each form that tempoctl phase gives it.
#pragma once

#include <string>

#include "daemon/ctl/offline/setup_flags.h"
#include "daemon/planner/phase/diagram.h"

namespace tempod::inline ctl {

struct PhaseReport {
  const ChosenSetup& chosen;
  const PhaseOptions& options;
  PhaseDiagram diagram;

  std::string text() const;
  std::string svg() const;
  std::string csv() const;
  std::string json() const;

  // Phrases that the text and the picture share.
  std::string_view baseline() const { return name_of(policy_of(chosen.baseline)); }
  std::string set_up() const;
  std::string own_point() const;  // needs diagram.own
};

}  // namespace tempod::inline ctl
