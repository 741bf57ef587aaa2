#include <csignal>

#include "daemon/ctl/capture/command.h"
#include "daemon/ctl/live/commands.h"
#include "daemon/ctl/offline/commands.h"

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size then fails the write, as a full disk does
  using namespace tempod;
  return run_command_line(
      {.name = "tempoctl",
       .summary = "Watches and steers tempod, and solves and replays offline.",
       .example = "tempoctl status",
       .subcommands =
           {
               status_command(),  top_command(),        doctor_command(),  policy_command(),
               mode_command(),    freeze_command(),     resume_command(),  wait_command(),
               record_command(),  experiment_command(), capture_command(), solve_command(),
               replay_command(),  advise_command(),     phase_command(),   place_command(),
               reorder_command(), fit_command(),        profile_command(), calibrate_command(),
           }},
      argc, argv);
}
