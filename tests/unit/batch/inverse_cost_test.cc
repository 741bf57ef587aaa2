#include <catch2/catch.hpp>

#include "daemon/solver/batch/problem.h"
#include "tests/unit/batch/batches.h"

namespace tempod {

TEST_CASE("a load is within a rank's budget just when the cost model meets the deadline") {
  int met = 0;
  constexpr int kCases = 2000;
  for (int seed = 0; seed < kCases; ++seed) {
    CAPTURE(seed);
    const Batch batch = small_batch(seed);
    const Problem problem(batch.placement, batch.cluster, batch.counts);
    Random random{seed, 1};
    const int rank = random.below(problem.ranks());
    const int tokens = random.below(12);
    const RankLoad added{tokens > 0, tokens, problem.cost().tiles_of(tokens)};
    const double time_us = batch.cluster.time(rank, problem.fixed(rank) + added);
    const double deadline_us = time_us * random.pick(std::array{0.5, 0.999, 1.0, 1.5});
    const Budget budget = problem.budget(rank, deadline_us);
    const bool fits =
        tokens <= budget.tokens && problem.cost().memory_us(added) <= budget.memory_us;
    REQUIRE(fits == (time_us <= deadline_us));
    met += fits;
  }
  CHECK(met == Approx(kCases / 2).epsilon(0.1));
}

TEST_CASE("a link's tokens for a memory time are the most that the cost model allows") {
  for (int seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    const Batch batch = small_batch(seed);
    const Problem problem(batch.placement, batch.cluster, batch.counts);
    Random random{seed, 1};
    for (int link = 0; link < std::ssize(problem.links()); ++link) {
      const double limit_us = 20 * random.uniform();
      const std::int64_t most = problem.tokens_for_memory(link, limit_us);
      for (std::int64_t tokens = 0; tokens <= problem.choice_of(link).tokens; ++tokens) {
        REQUIRE((tokens <= most) ==
                (problem.cost().memory_us(problem.load_of(link, tokens)) <= limit_us));
      }
    }
  }
}

}  // namespace tempod
