// Launches the jobs of kernels/same_step/checks.h, which decide whether same-step dispatch may be
// used. They run on the device in stream order, so all ranks start and stop searching at the same
// step.
#pragma once

#include "kernels/backend.h"

namespace tempod::inline client {

class Probation {
 public:
  Probation(Backend& backend, int ranks, int exchange_every);

  RankChecks* checks() const { return checks_; }

  // In an exchange, every rank writes its checksum, the reduce adds them up, and the root compares
  // the sums with its own.
  void write_checksum(Chunk* out, void* stream);
  void compare_checksums(const Chunk* sums, Chunk* header, void* stream);

  // `header` is that of the latest broadcast message. An engine whose step numbers skip an exchange
  // searches no more until it has one.
  void open_step(const Chunk* header, int size_class, void* stream);
  // Does nothing if no step is open.
  void close_step(void* stream);

  // As of the latest step that the device has begun.
  Agreement agreement() const;
  int size_class() const { return size_class_; }

 private:
  Backend& backend_;
  const int ranks_;
  const int exchange_every_;
  RankChecks* const checks_;  // on the device
  Agreement* const host_copy_;
  int size_class_ = 0;
  bool is_open_ = false;
  std::int64_t steps_uncompared_ = 0;
};

}  // namespace tempod::inline client
