#include <catch2/catch.hpp>

#include <algorithm>

#include "daemon/model/packed_history.h"

namespace tempod {

TEST_CASE("a history keeps the newest batches, added over nodes without wrapping") {
  History history(1, 2, 2);
  for (const Count count : {1U, 2U, 0xfffffff0U}) history.record(std::vector{count, count});
  CHECK(history.recorded() == 3);
  REQUIRE(history.size() == 2);
  CHECK(history.batch(0)[0] == 4);
  CHECK(history.batch(1)[0] == 0xffffffff);
}

TEST_CASE("a packed history gives back the plain one, as its counts outgrow each width") {
  const auto growth =
      GENERATE(values<std::vector<Count>>({{254, 255, 65'534, 65'535, 7}, {1, ~0U, 300}}));
  History plain(2, 2);
  PackedHistory packed(2, 2);
  for (const Count large : growth) {
    for (Count small = 0; small < kHistoryBatches / 2 + 1; ++small) {
      const std::vector<Count> by_node{large, small, 1, 2};
      plain.record(by_node);
      packed.record(by_node);
    }
    const History back = packed.unpacked();
    REQUIRE(back.recorded() == plain.recorded());
    for (int i = 0; i < plain.size(); ++i) CHECK(std::ranges::equal(back.batch(i), plain.batch(i)));
    CHECK(std::ranges::equal(back.mean_from_node(1), plain.mean_from_node(1)));
    CHECK(std::ranges::equal(back.node_excess_variance(), plain.node_excess_variance()));
  }
}

TEST_CASE("node swing counts a change of sources, and not a change of batch size") {
  History history(2, 2);
  for (int i = 0; i < 200; ++i) {
    history.record(i % 2 == 0 ? std::vector<Count>{300, 600, 100, 400}
                              : std::vector<Count>{900, 400, 300, 600});
  }
  CHECK(history.node_excess_variance()[0] <= 0);
  // Two nodes, each 100 tokens off, less the 500 of random sources.
  CHECK(history.node_excess_variance()[1] == Approx(19'500).epsilon(0.1));
}

}  // namespace tempod
