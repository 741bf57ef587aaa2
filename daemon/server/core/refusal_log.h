#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "daemon/server/core/access.h"

namespace tempod::v1 {
class Status;
}

namespace tempod::inline server {

// The last minute's refusals, for the log and `status`. A refused client tries again and again, so
// each is kept once, and only so many of one user's: they must not crowd out a refused reload.
class RefusalLog {
 public:
  // `refused` is the caller, if the refusal was of one.
  void add(const std::string& reason, std::optional<Caller> refused = {});
  // A caller who is not an operator sees only their own.
  void describe(const Caller& caller, v1::Status& status);

 private:
  struct Entry {
    Clock::time_point time;
    std::string reason;
    std::optional<Caller> refused;
  };

  void forget_old();

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::int64_t total_ = 0;
};

}  // namespace tempod::inline server
