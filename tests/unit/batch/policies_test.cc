#include <catch2/catch.hpp>

#include "tests/unit/batch/batches.h"

namespace tempod {

TEST_CASE("the paper's example takes 60 microseconds at best") {
  const Batch batch{
      full_replication(2, 7), {{.b = 15, .beta = 0.1}}, {600, 30, 30, 30, 30, 30, 30}};
  CHECK(batch.solve(Policy::kUniform).makespan_us == Approx(105));
  CHECK(batch.solve(Policy::kMetro).makespan_us == Approx(66));  // the hot rank gets 3 of 7
  CHECK(batch.solve(Policy::kTempoFast).makespan_us == Approx(60));
  CHECK(batch.solve(Policy::kTempo).makespan_us == Approx(60));
  CHECK(batch.solve(Policy::kTempo).lower_bound_us == Approx(60));
}

TEST_CASE("each baseline follows its own rule") {
  Batch batch{{2, 3, {0, 1, 2, 0, kEmptySlot, kEmptySlot}}, {kDefaultCost}, {11, 2, 1}};
  CHECK(batch.solve(Policy::kUniform).tokens == Dispatch{6, 2, 1, 5, 0, 0});
  CHECK(batch.solve(Policy::kStatic).tokens == Dispatch{11, 2, 1, 0, 0, 0});
  CHECK(batch.solve(Policy::kMetro).tokens == Dispatch{0, 2, 1, 11, 0, 0});
  CHECK(batch.solve(Policy::kTokenLp).tokens == Dispatch{4, 2, 1, 7, 0, 0});

  batch.cluster.speeds = {6, 1};
  CHECK(batch.solve(Policy::kMetro).tokens == Dispatch{11, 2, 1, 0, 0, 0});
  CHECK(batch.solve(Policy::kTokenLp).tokens == Dispatch{9, 2, 1, 2, 0, 0});
}

TEST_CASE("two replicas on one rank are both used only if a later tile costs more than the first") {
  Batch batch{{1, 1, {0, 0}}, {{.b = 10, .b2 = 4, .tile = 8}}, {20}};
  CHECK(batch.solve(Policy::kTempo).tokens == Dispatch{20, 0});
  batch.cluster.cost.b2 = 11;
  CHECK(batch.solve(Policy::kTempo).tokens == Dispatch{8, 12});
  CHECK(batch.solve(Policy::kTempo).lower_bound_us == Approx(31));
}

TEST_CASE("a batch with no tokens takes an idle rank's time") {
  const Batch batch{full_replication(3, 2), {kDefaultCost}, {0, 0}};
  for (const Policy policy : kBatchPolicies) {
    CHECK(batch.solve(policy).makespan_us == Approx(kDefaultCost.c2));
    CHECK(batch.solve(policy).lower_bound_us == Approx(kDefaultCost.c2));
  }
}

TEST_CASE("the largest counts are split to the token") {
  const Batch batch{full_replication(2, 3), {{.b = 1, .beta = 1}}, {4294967295, 4294967295, 2}};
  CHECK(batch.solve(Policy::kTokenLp).makespan_us == 4294967296);
  CHECK(batch.solve(Policy::kTempo).makespan_us == 4294967296);
  CHECK(batch.solve(Policy::kTempo).lower_bound_us == 4294967296);
}

TEST_CASE("constants near the smallest double do not stall the solver") {
  const Batch batch{full_replication(3, 2), {{.beta = 5e-324}, {0.7, 1, 1.3}}, {1000, 1}};
  for (const Policy policy : kBatchPolicies) CHECK(batch.is_dispatch(batch.solve(policy).tokens));
}

TEST_CASE("a batch that does not fit its placement or policy is refused") {
  using Catch::Contains;
  Batch batch{full_replication(2, 2), {kDefaultCost}, {1, 2}};
  CHECK_THROWS_WITH(batch.solve(Policy::kNearest), Contains("where tokens start"));
  batch.cluster.speeds = {1};
  CHECK_THROWS_WITH(batch.solve(Policy::kTempo), Contains("1 entries for 2 ranks"));
  batch.counts = {1, 2, 3};
  CHECK_THROWS_WITH(batch.solve(Policy::kStatic), Contains("3 entries for 2 experts"));
}

}  // namespace tempod
