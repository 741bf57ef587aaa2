// The faults. Each draws its victim and its length from the deployment's generator, checks that it
// took effect, and returns how long tables took to come back: from the fault's end if it takes a
// process or a connection away, and otherwise while it lasts.
#pragma once

#include "tests/faults/deployment.h"

namespace tempod::faults {

// process_faults.cc
Clock::duration kill_daemon(Deployment& deployment);
Clock::duration restart_daemon(Deployment& deployment);
Clock::duration stop_daemon(Deployment& deployment);
Clock::duration kill_rank(Deployment& deployment);
Clock::duration stop_rank(Deployment& deployment);
Clock::duration garbage_for_daemon(Deployment& deployment);
Clock::duration garbage_for_rank(Deployment& deployment);
Clock::duration stray_ids(Deployment& deployment);

// file_faults.cc
Clock::duration slow_log_reader(Deployment& deployment);
Clock::duration full_disk_for_log(Deployment& deployment);
Clock::duration full_disk_for_state(Deployment& deployment);
Clock::duration full_disk_for_recording(Deployment& deployment);

// peer_faults.cc
Clock::duration slow_table_reader(Deployment& deployment);
Clock::duration slow_recording_reader(Deployment& deployment);
Clock::duration placement_in_mid_solve(Deployment& deployment);
Clock::duration other_protocol(Deployment& deployment);

inline void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error("unexpected: " + otherwise);
}

}  // namespace tempod::faults
