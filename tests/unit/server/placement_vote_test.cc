#include "daemon/server/core/placement_vote.h"

#include <catch2/catch.hpp>

#include <random>

namespace tempod {

TEST_CASE("the placement with the most votes wins, and keeps its place in a tie") {
  constexpr int kRanks = 6;
  constexpr int kNone = -1;
  PlacementVote vote({.ranks = kRanks, .experts = 3, .slots = kRanks});
  vote.withdraw(0);
  CHECK_THROWS(vote.cast(0, std::vector<std::int32_t>(kRanks, 0)));
  CHECK(vote.winner() == nullptr);

  // A placement is known by the expert in its last slot.
  std::vector<int> held(kRanks, kNone);
  const auto votes = [&](int last) { return std::ranges::count(held, last); };
  vote.cast(0, std::vector{0, 1, 2, 0, 1, held[0] = 0});
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const PlacementVote::Held before = vote.winner();
    const int rank = static_cast<int>(random() % kRanks);
    held[rank] = std::max(static_cast<int>(random() % 6) - 3, kNone);
    if (held[rank] == kNone) {
      vote.withdraw(rank);
    } else {
      vote.cast(rank, std::vector{0, 1, 2, 0, 1, held[rank]});
    }
    const auto most = std::max({votes(0), votes(1), votes(2)});
    REQUIRE(votes(vote.winner()->phy2log().back()) == most);
    REQUIRE((vote.winner() == before) == (votes(before->phy2log().back()) == most));
  }
}

}  // namespace tempod
