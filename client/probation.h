// A rank's part in earning same-step dispatch, and in losing it: see kernels/same_step/checks.h.
// All of it runs on the device in stream order, so every rank changes its ways at the same step.
#pragma once

#include "kernels/backend.h"

namespace tempod::inline client {

class Probation {
 public:
  Probation(Backend& backend, int ranks);

  RankChecks* checks() const { return checks_; }

  // An exchange: all ranks offer, the reduce adds the offers up, and the root judges the sums.
  void offer(Chunk* offer, void* stream);
  void judge(const Chunk* sums, Chunk* header, void* stream);

  // `header` is the latest parcel's.
  void open_step(const Chunk* header, int size_class, void* stream);
  void close_step(void* stream);

  // As of the latest step that the device has begun.
  Agreement agreement() const;
  int size_class() const { return size_class_; }

 private:
  Backend& backend_;
  const int ranks_;
  RankChecks* const checks_;  // on the device
  Agreement* const host_copy_;
  int size_class_ = 0;
};

}  // namespace tempod::inline client
