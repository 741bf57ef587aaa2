#pragma once

#include "proto/tempod.pb.h"

namespace tempod::inline server {

// Receives a group's steps and placements, for a recording. It is called under the group's lock, so
// no call may wait.
class RecordingSink {
 public:
  virtual ~RecordingSink() = default;
  virtual void on_entry(const v1::Recorded& entry) = 0;
  // These may be called more than once, and the first counts.
  virtual void on_end() = 0;  // the group's last rank has left
  virtual void on_abort(const std::string& reason) = 0;
};

}  // namespace tempod::inline server
