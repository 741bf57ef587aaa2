// What `tempoctl top` shows, as lines of text.
#pragma once

#include <string>

#include "daemon/ctl/live/top/size.h"
#include "proto/tempod.pb.h"

namespace tempod::inline ctl {

// Every group and every rank, in 80 columns.
std::string whole_frame(const v1::Status& status);

// All groups in brief, and a chosen one in full.
class LiveView {
 public:
  void show(v1::Status status);
  // Shows the error in place of the figures, which are stale.
  void show_error(std::string error) { error_ = std::move(error); }
  void move(int groups);

  std::string frame(Size size) const;

 private:
  int chosen() const;

  v1::Status status_;
  std::string error_ = "asking tempod";
  std::string chosen_name_, chosen_launch_;  // the choice outlasts a restart of tempod
};

}  // namespace tempod::inline ctl
