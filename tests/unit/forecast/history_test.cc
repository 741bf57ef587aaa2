#include "tests/unit/forecast/helpers.h"

namespace tempod {

TEST_CASE("a history keeps the newest batches, added over nodes without wrapping") {
  History history(1, 2, 2);
  for (const Count count : {1U, 2U, 0xfffffff0U}) history.record(std::vector{count, count});
  CHECK(history.recorded() == 3);
  REQUIRE(history.size() == 2);
  CHECK(history.batch(0)[0] == 4);
  CHECK(history.batch(1)[0] == 0xffffffff);
}

TEST_CASE("node swing counts a change of sources, and not a change of batch size") {
  History history(2, 2);
  for (int i = 0; i < 200; ++i) {
    history.record(i % 2 == 0 ? std::vector<Count>{300, 600, 100, 400}
                              : std::vector<Count>{900, 400, 300, 600});
  }
  CHECK(history.node_swing()[0] <= 0);
  // Two nodes, each 100 tokens off, less the 500 of random sources.
  CHECK(history.node_swing()[1] == Approx(19'500).epsilon(0.1));
}

}  // namespace tempod
