// The faults. Each draws its victim and its length from the deployment's generator, checks that it
// took effect, and returns how long tables took to come back: from the fault's end if it takes a
// process or a connection away, and otherwise while it lasts.
#pragma once

#include "tests/faults/deployment.h"

namespace tempod::faults {

// process_faults.cc
Clock::duration kill_daemon(Deployment& site);
Clock::duration restart_daemon(Deployment& site);
Clock::duration stop_daemon(Deployment& site);
Clock::duration kill_rank(Deployment& site);
Clock::duration stop_rank(Deployment& site);
Clock::duration garbage_for_daemon(Deployment& site);
Clock::duration garbage_for_rank(Deployment& site);
Clock::duration stray_ids(Deployment& site);

// file_faults.cc
Clock::duration slow_log_reader(Deployment& site);
Clock::duration full_disk_for_log(Deployment& site);
Clock::duration full_disk_for_state(Deployment& site);
Clock::duration full_disk_for_recording(Deployment& site);

// peer_faults.cc
Clock::duration slow_table_reader(Deployment& site);
Clock::duration slow_recording_reader(Deployment& site);
Clock::duration placement_in_mid_solve(Deployment& site);
Clock::duration other_protocol(Deployment& site);

inline void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error("unexpected: " + otherwise);
}

}  // namespace tempod::faults
