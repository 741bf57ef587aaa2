#pragma once

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <string>

#include "daemon/server/core/access.h"
#include "proto/tempod.pb.h"

namespace tempod::inline server {

// The last minute's refusals, for the log and `status`. A refused client tries again and again, so
// each is kept once, and only so many of one user's: they must not crowd out a refused reload.
class RefusalLog {
 public:
  void add(const std::string& reason, std::optional<Caller> refused = {}) {
    const std::lock_guard lock(mutex_);
    ++total_;
    forget_old();
    if (std::ranges::count(entries_, refused, &Entry::refused) == kMostOfAUser ||
        (refused && entries_.size() >= kMost) ||
        std::ranges::count(entries_, reason, &Entry::reason) > 0) {
      return;
    }
    entries_.push_back({Clock::now(), reason, refused});
    spdlog::warn("refused: {}", reason);
  }

  void describe(const Caller& caller, v1::Status& status) {
    const std::lock_guard lock(mutex_);
    forget_old();
    for (const Entry& entry : entries_) {
      if (caller.is_operator() || entry.refused == caller) status.add_refusals(entry.reason);
    }
    status.set_refusals_total(static_cast<double>(total_));
  }

 private:
  static constexpr int kMostOfAUser = 16;
  static constexpr std::size_t kMost = 128;

  struct Entry {
    Clock::time_point time;
    std::string reason;
    std::optional<Caller> refused;
  };

  void forget_old() {
    const auto cutoff = Clock::now() - std::chrono::minutes(1);
    std::erase_if(entries_, [cutoff](const Entry& entry) { return entry.time < cutoff; });
  }

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::int64_t total_ = 0;
};

}  // namespace tempod::inline server
