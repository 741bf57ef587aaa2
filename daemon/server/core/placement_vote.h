// One layer's placement as each rank has it. Ranks take up a rebalance at slightly different times,
// and one may be stuck, so tables are made for the placement that most of them hold.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "daemon/model/placement.h"
#include "proto/rules/messages.h"

namespace tempod::inline server {

class PlacementVote {
 public:
  using Held = std::shared_ptr<const Placement>;

  explicit PlacementVote(const GroupShape& shape) : shape_(shape), by_rank_(shape.ranks) {}

  // Refuses a bad row, and then changes nothing.
  void cast(int rank, std::span<const std::int32_t> phy2log) {
    if (std::ssize(phy2log) != shape_.slots) {
      refuse("phy2log has ", phy2log.size(), " slots, but the hello said ", shape_.slots);
    }
    auto same = std::ranges::find_if(tallies_, [&](const Tally& tally) {
      return std::ranges::equal(tally.placement->phy2log(), phy2log);
    });
    if (same == tallies_.end()) {
      auto placement = std::make_shared<const Placement>(
          shape_.ranks, shape_.experts, std::vector(phy2log.begin(), phy2log.end()));
      same = tallies_.insert(same, {std::move(placement), 0});
    }
    move_vote(rank, same->placement.get());
  }

  void withdraw(int rank) {
    if (by_rank_[rank] != nullptr) move_vote(rank, nullptr);
  }

  // Null until a rank has voted. A tie keeps the one in force.
  const Held& winner() const { return winner_; }

 private:
  struct Tally {
    Held placement;
    int votes;
  };

  void move_vote(int rank, const Placement* to) {
    const Placement* from = std::exchange(by_rank_[rank], to);
    for (Tally& tally : tallies_) {
      tally.votes += (tally.placement.get() == to) - (tally.placement.get() == from);
    }
    const auto standing = [&](const Tally& tally) {
      return std::pair(tally.votes, tally.placement == winner_);
    };
    winner_ = std::ranges::max_element(tallies_, {}, standing)->placement;
    std::erase_if(tallies_, [&](const Tally& tally) {
      return tally.votes == 0 && tally.placement != winner_;
    });
  }

  GroupShape shape_;
  std::vector<const Placement*> by_rank_;
  std::vector<Tally> tallies_;  // the winner, and each placement that a rank holds
  Held winner_;
};

}  // namespace tempod::inline server
