#pragma once

#include <algorithm>

#include "proto/rules/messages.h"

namespace tempod::inline server {

// A token bucket that holds two seconds' worth. For one thread at a time.
class RateLimit {
 public:
  explicit RateLimit(int per_second) : per_second_(per_second), tokens_(most()) {}

  bool admit(Clock::time_point now) {
    const std::chrono::duration<double> passed = now - last_;
    last_ = now;
    tokens_ = std::min(tokens_ + passed.count() * per_second_, most());
    if (tokens_ < 1) return false;
    --tokens_;
    return true;
  }

 private:
  double most() const { return 2.0 * per_second_; }

  int per_second_;
  double tokens_;
  Clock::time_point last_;
};

}  // namespace tempod::inline server
