#include "daemon/server/core/refusal_log.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "proto/tempod.pb.h"

namespace tempod::inline server {
namespace {

constexpr int kMaxEntriesPerUser = 16;
constexpr std::size_t kMaxEntries = 128;

}  // namespace

void RefusalLog::add(const std::string& reason, std::optional<Caller> refused) {
  const std::lock_guard lock(mutex_);
  ++total_;
  forget_old();
  if (std::ranges::count(entries_, refused, &Entry::refused) == kMaxEntriesPerUser ||
      (refused && entries_.size() >= kMaxEntries) ||
      std::ranges::count(entries_, reason, &Entry::reason) > 0) {
    return;
  }
  entries_.push_back({Clock::now(), reason, refused});
  spdlog::warn("refused: {}", reason);
}

void RefusalLog::describe(const Caller& caller, v1::Status& status) {
  const std::lock_guard lock(mutex_);
  forget_old();
  for (const Entry& entry : entries_) {
    if (caller.is_operator() || entry.refused == caller) status.add_refusals(entry.reason);
  }
  status.set_refusals_total(static_cast<double>(total_));
}

void RefusalLog::forget_old() {
  const auto cutoff = Clock::now() - std::chrono::minutes(1);
  std::erase_if(entries_, [cutoff](const Entry& entry) { return entry.time < cutoff; });
}

}  // namespace tempod::inline server
