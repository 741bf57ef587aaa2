#include "daemon/server/core/memory_budget.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

#include "daemon/model/history.h"
#include "daemon/server/core/step_assembler.h"

namespace tempod::inline server {
namespace {

// A layer's shares for each node, and the rows that are made from them.
std::int64_t table_bytes(const GroupShape& shape) {
  constexpr std::int64_t kWholeGroupTables = 3, kBytesPerSlot = sizeof(double) + 2;
  return (shape.nodes() + kWholeGroupTables) * kBytesPerSlot * shape.slots;
}

// A history is copied while its next trial waits.
std::int64_t size_class_bytes(const GroupShape& shape) {
  const std::int64_t history = (kHistoryBatches * 2LL + shape.nodes() * 4LL) * shape.experts;
  return shape.layers * (2 * history + table_bytes(shape));
}

// Open steps, the copies of a table that solves work on, and one size class.
std::int64_t least_bytes(const GroupShape& shape) {
  constexpr int kCopies = 6;
  return StepAssembler::most_bytes(shape) + kCopies * table_bytes(shape) + size_class_bytes(shape);
}

}  // namespace

std::int64_t default_memory_mb() {
  std::uint64_t bytes = 2048 * kMegabyte;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) {
      bytes = std::min<std::uint64_t>(bytes, limit.rlim_cur);
    }
  }
  // The line is "0::PATH", and the file says "max" if there is no limit.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    std::ifstream file("/sys/fs/cgroup" + line.substr(3) + "/memory.max");
    if (std::uint64_t most = 0; file >> most) bytes = std::min(bytes, most);
  }
  return static_cast<std::int64_t>(bytes) / 2 / kMegabyte;
}

bool MemoryShare::fits(const MemoryBudget& budget, const GroupShape& shape) {
  return budget.used + least_bytes(shape) <= budget.limit;
}

MemoryShare::MemoryShare(std::shared_ptr<MemoryBudget> budget, const GroupShape& shape)
    : budget_(std::move(budget)), size_class_bytes_(size_class_bytes(shape)) {
  const std::int64_t needed = least_bytes(shape);
  if (take(needed)) return;
  refuse("its group needs about ", needed / kMegabyte + 1, " MB, and tempod has ",
         std::max<std::int64_t>(budget_->limit - budget_->used, 0) / kMegabyte,
         " left; raise memory_mb in tempod's configuration");
}

bool MemoryShare::add_size_class() {
  return std::exchange(first_is_unused_, false) || take(size_class_bytes_);
}

bool MemoryShare::take(std::int64_t bytes) {
  std::int64_t used = budget_->used;
  while (used + bytes <= budget_->limit) {
    if (!budget_->used.compare_exchange_weak(used, used + bytes)) continue;
    taken_ += bytes;
    return true;
  }
  return false;
}

}  // namespace tempod::inline server
