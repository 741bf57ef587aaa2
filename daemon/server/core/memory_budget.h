// Bounds the memory that groups take, so that a large one cannot take tempod and its neighbours
// down. A group is charged an estimate from its shape, before anything is allocated.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "proto/rules/messages.h"

namespace tempod::inline server {

inline constexpr std::int64_t kMegabyte = 1 << 20;

// 1,024, or half of what the process or its control group may use if that is less.
std::int64_t default_memory_mb();

struct MemoryBudget {
  std::atomic<std::int64_t> limit = 0;  // bytes
  std::atomic<std::int64_t> used = 0;
};

// What one group has taken from the budget. It is given back at the end.
class MemoryShare {
 public:
  static bool fits(const MemoryBudget& budget, const GroupShape& shape);

  // Refuses a group that does not fit with one size class.
  MemoryShare(std::shared_ptr<MemoryBudget> budget, const GroupShape& shape);
  MemoryShare(const MemoryShare&) = delete;
  ~MemoryShare() { budget_->used -= taken_; }

  // Returns whether one more size class fits, and charges it if so.
  bool add_size_class();

 private:
  bool take(std::int64_t bytes);

  const std::shared_ptr<MemoryBudget> budget_;
  const std::int64_t size_class_bytes_;
  std::int64_t taken_ = 0;
  bool first_is_unused_ = true;
};

}  // namespace tempod::inline server
