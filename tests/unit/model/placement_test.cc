#include <catch2/catch.hpp>

#include "daemon/model/table.h"
#include "proto/rules/size_class.h"

namespace tempod {

TEST_CASE("a placement lists each expert's slots and skips empty ones") {
  const Placement placement(2, 3, {2, 0, -1, 1, 2, 2});
  const auto slots = placement.replicas().of(2);
  CHECK(std::vector(slots.begin(), slots.end()) == std::vector{0, 4, 5});
  CHECK(placement.replicas().first(2) == 2);
  REQUIRE(placement.replicated().size() == 1);
  CHECK(placement.replicated()[0] == 2);
  CHECK(placement.rank_of(3) == 1);
}

TEST_CASE("a bad placement is refused with its cause") {
  using Catch::Contains;
  CHECK_THROWS_WITH(Placement(2, 2, {0, 1, 0}), Contains("3 slots do not divide among 2 ranks"));
  CHECK_THROWS_WITH(Placement(2, 2, {0, 0}), Contains("no slot for expert 1"));
  CHECK_THROWS_WITH(Placement(2, 2, {0, 2}), Contains("phy2log[1] is 2"));
  CHECK_THROWS_WITH(Placement(0, 2, {0, 1}), Contains("ranks is 0"));
}

TEST_CASE("nearest prefers the rank, then the node, then spreads") {
  const Placement placement(6, 2, {0, 0, 0, 1, 1, 1});
  const Cluster cluster{.cost = kDefaultCost, .ranks_per_node = 2};
  const Table table{.shares = {}, .nearest = true};
  const double third = 1.0 / 3;
  CHECK(table.for_rank(placement, cluster, 1) == Shares{0, 1, 0, third, third, third});
  CHECK(table.for_rank(placement, cluster, 3) == Shares{0, 0, 1, 1, 0, 0});
}

TEST_CASE("size classes double with the tokens a rank") {
  CHECK(size_class_of(0, 8) == 0);
  CHECK(size_class_of(8, 8) == 1);
  CHECK(size_class_of(8 * 512 - 1, 8) == 9);
  CHECK(least_tokens_per_rank(size_class_of(8 * 512, 8)) == 512);
  CHECK(size_class_of(~0ULL, 8) == kSizeClasses - 1);
}

}  // namespace tempod
