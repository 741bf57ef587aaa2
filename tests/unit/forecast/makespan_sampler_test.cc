#include "daemon/solver/math/random.h"
#include "tests/unit/forecast/table_checks.h"

namespace tempod {

TEST_CASE("a table that splits nothing is timed exactly") {
  const Placement placement(2, 3, {0, 1, 2, 0});
  const Cluster cluster{kDefaultCost, {1, 0.5}};
  for (const Count count : {0U, 1U, 127U, 128U, 129U, 256U, 257U, 100'000U, 0xffffffffU}) {
    CHECK(time_on(history_of({{count, 3, 0}}), placement, cluster, {0, 1, 1, 1}) ==
          Approx(makespan(placement, cluster, Dispatch{0, 3, 0, count})).epsilon(1e-6));
  }
}

TEST_CASE("sampled makespans match the exact expectation") {
  const Simd simd = GENERATE(Simd::kPortable, best_simd());
  const Placement placement(3, 3, {0, 1, 0, 2, 0, 1});
  const Cluster cluster{{.a = 2, .b = 10, .b2 = 4, .tile = 2, .beta = 5}, {1, 1.25, 0.8}};
  Random random{1};
  for (int round = 0; round < 20; ++round) {
    const auto draw = [&](Count limit) { return static_cast<Count>(random.below(limit)); };
    const std::vector<Count> counts{draw(7), draw(4), draw(3)};
    const double first = draw(9) / 8.0, second = (1 - first) * draw(5) / 4, other = draw(11) / 10.0;
    const Shares shares{first, other, second, 1, 1 - first - second, 1 - other};
    const History history = history_of(std::vector(128, counts));
    CHECK(MakespanSampler(placement, cluster, Window::all(history), simd).mean_makespan(shares) ==
          Approx(exact_makespan(placement, cluster, shares, counts)).epsilon(0.015));
  }
}

TEST_CASE("an even split of many tokens costs half of them and the binomial's mean deviation") {
  const Placement placement(2, 1, {0, 0});
  const Cluster cluster{{.beta = 1}};
  for (const Count count : {20U, 400U, 1'000'000U}) {
    const double time =
        time_on(history_of(std::vector(64, std::vector{count})), placement, cluster, {0.5, 0.5});
    CHECK(time - count / 2.0 == Approx(std::sqrt(count / (2 * M_PI))).epsilon(0.03));
  }
}

}  // namespace tempod
