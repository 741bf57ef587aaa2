// A group's token counts by layer and expert: totals since it began, and recent totals that decay.
#pragma once

#include <array>
#include <vector>

#include "daemon/model/whole_step.h"
#include "proto/rules/messages.h"
#include "proto/rules/size_class.h"
#include "proto/tempod.pb.h"

namespace tempod::inline formats {

class GroupTraffic {
 public:
  // With `fades`, recent totals are halved this often, so that a placement made from them fits the
  // current traffic.
  static constexpr int kHalfLifeSteps = 2048;

  GroupTraffic(const GroupShape& shape, bool fades);

  void record(const WholeStep& step);

  std::int64_t steps() const { return steps_; }
  // Whether the layer has counted nothing for a while, in steps that had tokens.
  bool is_silent(int layer) const { return quiet_steps_[layer] == kSilentAfterSteps; }
  void describe_totals(v1::GroupStatus& status) const;
  void describe_recent(v1::Snapshot& snapshot) const;

 private:
  static constexpr int kSilentAfterSteps = 16;

  struct Size {
    double batches = 0;  // of one layer and micro-batch
    double picks = 0;    // tokens times top-k, added over those batches
  };

  void fade();

  const GroupShape shape_;
  const bool fades_;
  std::int64_t steps_ = 0;
  std::vector<std::uint64_t> totals_;  // [layers][experts]
  std::vector<std::uint64_t> faded_;   // [layers][experts]: the part of each total that has decayed
  std::vector<int> quiet_steps_;       // [layers]
  std::array<Size, kSizeClasses> sizes_{};
  double picks_ = 0, tokens_ = 0;  // over the layers and steps whose tokens are known
};

}  // namespace tempod::inline formats
