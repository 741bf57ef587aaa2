#include "daemon/solver/place/eplb.h"

#include <catch2/catch.hpp>

namespace tempod {
namespace {

std::vector<std::int32_t> placed(const std::vector<double>& load, int ranks, int slots) {
  const Placement placement = eplb_placement(load, ranks, slots);
  return {placement.phy2log().begin(), placement.phy2log().end()};
}

}  // namespace

TEST_CASE("EPLB replicates by load a replica, then packs the heaviest first") {
  // The spare slots go to expert 0 (90), expert 2 (50) and expert 0 again (45). The replicas then
  // weigh 40, 30, 30, 30, 25, 25, 10 and 5.
  CHECK(placed({90, 10, 50, 40, 5}, 2, 8) == std::vector{3, 0, 2, 4, 0, 0, 2, 1});
}

TEST_CASE("EPLB gives every rank its slots even when one rank is far heavier") {
  CHECK(placed({100, 1, 2, 3}, 2, 4) == std::vector{0, 1, 3, 2});
  CHECK(placed({0, 0}, 2, 4) == std::vector{0, 0, 0, 1});
}

TEST_CASE("EPLB refuses slots that cannot hold the experts or divide among the ranks") {
  CHECK_THROWS_WITH(placed({1, 2, 3}, 2, 2), Catch::Contains("cannot hold 3 experts"));
  CHECK_THROWS_WITH(placed({1, 2, 3}, 2, 5), Catch::Contains("do not divide"));
}

}  // namespace tempod
