// One layer's placement as each rank has it. Ranks take up a rebalance at slightly different times,
// and one may be stuck, so tables are made for the placement that most of them hold.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "daemon/model/placement.h"
#include "proto/common/messages.h"

namespace tempod {

class PlacementVote {
 public:
  using Held = std::shared_ptr<const Placement>;

  explicit PlacementVote(const GroupShape& shape) : shape_(shape), by_rank_(shape.ranks) {}

  // Refuses a bad row, and then changes nothing.
  void cast(int rank, std::span<const std::int32_t> phy2log) {
    if (std::ssize(phy2log) != shape_.slots) {
      refuse("phy2log has ", phy2log.size(), " slots, but the hello said ", shape_.slots);
    }
    const auto same = [&](const Held& held) {
      return held && std::ranges::equal(held->phy2log(), phy2log);
    };
    const auto other = std::ranges::find_if(by_rank_, same);
    if (same(winner_)) {
      by_rank_[rank] = winner_;
    } else if (other != by_rank_.end()) {
      by_rank_[rank] = *other;
    } else {
      by_rank_[rank] = std::make_shared<const Placement>(
          shape_.ranks, shape_.experts, std::vector(phy2log.begin(), phy2log.end()));
    }
    recount();
  }

  void withdraw(int rank) {
    by_rank_[rank] = nullptr;
    recount();
  }

  // Null until a rank has voted. A tie keeps the one in force.
  const Held& winner() const { return winner_; }

 private:
  void recount() {
    auto most = winner_ ? std::ranges::count(by_rank_, winner_) : 0;
    const Placement* counted = nullptr;
    for (const Held& held : by_rank_) {
      if (!held || held == winner_ || held.get() == counted) continue;
      counted = held.get();
      if (const auto votes = std::ranges::count(by_rank_, held); votes > most) {
        most = votes;
        winner_ = held;
      }
    }
  }

  GroupShape shape_;
  std::vector<Held> by_rank_;
  Held winner_;
};

}  // namespace tempod
