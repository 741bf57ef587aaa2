// The folder that a reordered checkpoint is written to. Its files end in kPartialSuffix until all
// are verified, and config.json gets its name last, so no engine loads half a model.
#pragma once

#include <functional>

#include "daemon/planner/checkpoints/reorder_plan.h"
#include "proto/base/fd.h"

namespace tempod::inline planner {

class OutputFolder {
 public:
  using Advance = std::function<void(std::int64_t bytes)>;

  // Takes a new or empty folder, or one where the same order was cut short, if its disk has room.
  OutputFolder(const ReorderPlan& plan, const std::string& path);

  std::int64_t resumed_bytes() const { return resumed_bytes_; }

  // In this order.
  void write(const Advance& advance);
  void verify(const Advance& advance);
  void finish();

 private:
  std::string partial_path(const PlannedFile& file) const;
  void lock();
  void resume();
  void require_space(const std::filesystem::path& disk) const;

  const ReorderPlan& plan_;
  std::filesystem::path path_;
  Fd lock_;
  std::int64_t resumed_bytes_ = 0;
};

}  // namespace tempod::inline planner
