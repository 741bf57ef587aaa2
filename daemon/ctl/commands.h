#pragma once

#include "daemon/cli/command_line.h"

namespace tempod {

Command status_command();
Command top_command();
Command doctor_command();
Command policy_command();
Command mode_command();
Command freeze_command();
Command resume_command();
Command wait_command();
Command record_command();
Command experiment_command();
Command solve_command();
Command replay_command();
Command advise_command();
Command phase_command();
Command place_command();
Command fit_command();
Command profile_command();
Command calibrate_command();

}  // namespace tempod
