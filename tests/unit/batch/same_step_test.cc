#include "daemon/solver/batch/same_step.h"

#include <catch2/catch.hpp>

#include "tests/unit/batch/batches.h"

namespace tempod {

TEST_CASE("same-step keeps small experts whole, and splits a hot one once it may move tokens") {
  const Placement placement = full_replication(2, 7);
  const Cluster cluster{{.b = 15, .beta = 0.1}};
  const std::vector<Count> counts{1400, 30, 30, 30, 30, 30, 30};
  SameStepSearch search(placement, cluster, uniform_shares(placement.replicas(), 14));
  CHECK(makespan(placement, cluster, search.dispatch(counts, 0)) == Approx(105));  // the table's
  CHECK(makespan(placement, cluster, search.dispatch(counts, kFullRounds)) ==
        Approx(79).margin(0.2));
  CHECK(search.rounds_taken() < kFullRounds);
}

TEST_CASE("same-step gives a faster rank more of a hot expert") {
  const Placement placement = full_replication(2, 1);
  const Cluster cluster{{.b = 1, .beta = 1}, {1, 3}};
  const Dispatch tokens =
      dispatch_batch(Policy::kSameStep, placement, cluster, std::vector<Count>{4000});
  CHECK(tokens[1] == Approx(3000).margin(5));
  CHECK(tokens[0] + tokens[1] == 4000);
}

TEST_CASE("same-step dispatches any small batch, and more rounds never lose") {
  int optimal = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    Batch batch = small_batch(seed);
    REQUIRE(batch.is_dispatch(batch.solve(Policy::kSameStep).tokens));
    if (!can_search(batch.placement)) continue;
    batch.cluster.cost = batch.cluster.cost.without_traffic();
    SameStepSearch search(batch.placement, batch.cluster,
                          uniform_shares(batch.placement.replicas(), batch.placement.slots()));
    search.start(batch.counts);
    double us = makespan(batch.placement, batch.cluster, search.plan());
    for (int rounds = 1; rounds <= kFullRounds; ++rounds) {
      search.improve(rounds);
      REQUIRE(batch.is_dispatch(search.plan()));
      const double before =
          std::exchange(us, makespan(batch.placement, batch.cluster, search.plan()));
      REQUIRE(us <= before * 1.01);  // the kernel's costs are rounded
    }
    optimal += us <= batch.solve(Policy::kTempo).makespan_us * 1.001;
  }
  CHECK(optimal > 700);
}

TEST_CASE("same-step refuses what its kernel would not search") {
  const Cluster cluster{kDefaultCost};
  CHECK_THROWS_WITH(dispatch_batch(Policy::kSameStep, full_replication(2, 1), cluster,
                                   std::vector<Count>{1 << 23}),
                    Catch::Contains("at most 4194304; use tempo"));
  CHECK_THROWS_WITH(dispatch_batch(Policy::kSameStep, full_replication(64, 64), cluster,
                                   std::vector<Count>(64, 1)),
                    Catch::Contains("too large for same-step"));
}

}  // namespace tempod
