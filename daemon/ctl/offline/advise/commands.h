// The commands that carry out an advice.
#pragma once

#include <vector>

#include "daemon/ctl/offline/launch_lines.h"
#include "daemon/planner/advice/advice.h"

namespace tempod::inline ctl {

// `flags` are the user's, and `place` gets those that it shares. Launch lines are for `engines`.
std::vector<LaunchLine> commands_for(const Alternative& choice, const SetupFlags& flags,
                                     const ChosenSetup& chosen, const AdviceOptions& options,
                                     std::span<const ServingEngine> engines);

}  // namespace tempod::inline ctl
