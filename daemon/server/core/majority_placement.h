// Tracks which placement of one layer most ranks hold. Ranks apply a rebalance at slightly
// different times, and one may be stuck, so tables are made for the majority's.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "daemon/model/placement.h"
#include "proto/rules/messages.h"

namespace tempod::inline server {

class MajorityPlacement {
 public:
  using SharedPlacement = std::shared_ptr<const Placement>;

  explicit MajorityPlacement(const GroupShape& shape) : shape_(shape), by_rank_(shape.ranks) {}

  // Refuses a bad row, and then changes nothing.
  void set(int rank, std::span<const std::int32_t> phy2log) {
    if (std::ssize(phy2log) != shape_.slots) {
      refuse("phy2log has ", phy2log.size(), " slots, but the hello said ", shape_.slots);
    }
    auto same = std::ranges::find_if(candidates_, [&](const Candidate& candidate) {
      return std::ranges::equal(candidate.placement->phy2log(), phy2log);
    });
    if (same == candidates_.end()) {
      auto placement = std::make_shared<const Placement>(
          shape_.ranks, shape_.experts, std::vector(phy2log.begin(), phy2log.end()));
      same = candidates_.insert(same, {std::move(placement), 0});
    }
    move_rank(rank, same->placement.get());
  }

  void remove(int rank) {
    if (by_rank_[rank] != nullptr) move_rank(rank, nullptr);
  }

  // A rank that has set none is not counted, since its message is on the way.
  bool differs_on(int rank) const {
    return by_rank_[rank] != nullptr && by_rank_[rank] != majority_.get();
  }

  // Null until a rank has set a placement. A tie keeps the current majority.
  const SharedPlacement& majority() const { return majority_; }

 private:
  struct Candidate {
    SharedPlacement placement;
    int holders;
  };

  void move_rank(int rank, const Placement* to) {
    const Placement* from = std::exchange(by_rank_[rank], to);
    for (Candidate& candidate : candidates_) {
      candidate.holders += (candidate.placement.get() == to) - (candidate.placement.get() == from);
    }
    const auto priority = [&](const Candidate& candidate) {
      return std::pair(candidate.holders, candidate.placement == majority_);
    };
    majority_ = std::ranges::max_element(candidates_, {}, priority)->placement;
    std::erase_if(candidates_, [&](const Candidate& candidate) {
      return candidate.holders == 0 && candidate.placement != majority_;
    });
  }

  GroupShape shape_;
  std::vector<const Placement*> by_rank_;  // [ranks]; null if the rank has none
  std::vector<Candidate> candidates_;      // the majority, and each placement that a rank holds
  SharedPlacement majority_;
};

}  // namespace tempod::inline server
