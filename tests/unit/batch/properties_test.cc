#include <catch2/catch.hpp>

#include <limits>

#include "daemon/solver/batch/branch_and_bound.h"
#include "tests/unit/batch/batches.h"

namespace tempod {
namespace {

constexpr double kRounding = 1 + 1e-10;

// What holds for every batch, whether or not the search ends in a proof.
Answer check_all_policies(const Batch& batch) {
  Answer best = batch.solve(Policy::kTempo);
  for (const Policy policy : kBatchPolicies) {
    CAPTURE(name_of(policy));
    const Answer answer = batch.solve(policy);
    REQUIRE(batch.is_dispatch(answer.tokens));
    REQUIRE(answer.makespan_us == makespan(batch.placement, batch.cluster, answer.tokens));
    REQUIRE(answer.tokens == dispatch_batch(policy, batch.placement, batch.cluster, batch.counts));
    REQUIRE(answer.lower_bound_us <= best.makespan_us);
    REQUIRE(best.makespan_us <= answer.makespan_us * kRounding);
  }
  return best;
}

}  // namespace

TEST_CASE("tempo finds and proves the optimum of small batches") {
  for (int seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    const Batch batch = small_batch(seed);
    const double optimum = brute_force_optimum(batch);
    const Answer answer = check_all_policies(batch);
    REQUIRE(answer.makespan_us == Approx(optimum).epsilon(1e-10));
    REQUIRE(answer.lower_bound_us == Approx(optimum).epsilon(1e-10));
  }
}

// The greedy split is optimal so often that the test above seldom asks the search to find one.
TEST_CASE("the search meets the optimum from a poor start, and rules out anything less") {
  for (int seed = 3000; seed < 6000; ++seed) {
    CAPTURE(seed);
    const Batch batch = small_batch(seed);
    const double optimum = brute_force_optimum(batch);
    const Problem problem(batch.placement, batch.cluster, batch.counts);
    Split start(problem.links().size());
    for (const Choice& choice : problem.choices()) start[choice.begin] = choice.tokens;
    BranchAndBound search(problem, start);
    constexpr std::int64_t kWork = 10'000'000;
    REQUIRE(search.try_deadline(optimum - 1e-6, kWork) == Feasibility::kImpossible);
    REQUIRE(search.try_deadline(optimum, kWork) == Feasibility::kMet);
    const Dispatch tokens = problem.dispatch_of(search.split());
    REQUIRE(batch.is_dispatch(tokens));
    REQUIRE(makespan(batch.placement, batch.cluster, tokens) <= optimum * kRounding);
  }
}

TEST_CASE("token-lp is optimal when only tokens cost time") {
  for (int seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    Batch batch = small_batch(seed);
    batch.cluster.cost = {.beta = 1};
    REQUIRE(batch.solve(Policy::kTokenLp).makespan_us == Approx(brute_force_optimum(batch)));
  }
}

TEST_CASE("batches too large for brute force keep their tokens, and tempo leads") {
  int unproved = 0;
  for (int seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random{seed};
    const int ranks = random.between(4, 16);
    const int experts = ranks * 4;
    const Batch batch{random.one_in(4)
                          ? full_replication(ranks, experts)
                          : random_placement(random, ranks, random.between(5, 10), experts),
                      random_cluster(random, ranks, 128), random_counts(random, experts, 400)};
    const Answer answer = check_all_policies(batch);
    unproved += answer.lower_bound_us < answer.makespan_us;
  }
  // Some must reach the work limit, or its path is untested.
  CHECK(unproved > 0);
}

TEST_CASE("counts up to the largest do not overflow") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Random random{seed};
    Batch batch = small_batch(seed);
    const Count near = random.one_in(2) ? (1U << 31) + 6 : std::numeric_limits<Count>::max();
    for (Count& count : batch.counts) count = random.one_in(4) ? count : near - count;
    if (random.one_in(4)) batch.cluster.cost.tile = 1 << 30;
    check_all_policies(batch);
  }
}

TEST_CASE("the largest shapes are solved") {
  Random random{1};
  const auto check = [&](const Placement& placement) {
    CAPTURE(placement.ranks(), placement.experts());
    const Batch batch{placement, {kDefaultCost}, random_counts(random, placement.experts(), 400)};
    const Answer answer = check_all_policies(batch);
    CHECK(answer.makespan_us <= 1.05 * answer.lower_bound_us);
  };
  check(random_placement(random, kMaxRanks, kMaxSlots / kMaxRanks, kMaxExperts));
  check(full_replication(kMaxSlots / kMaxExperts, kMaxExperts));
  check(full_replication(32, kMaxSlots / 32));
  check(full_replication(kMaxRanks, kMaxSlots / kMaxRanks));
}

}  // namespace tempod
