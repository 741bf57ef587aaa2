#include <map>

#include "daemon/solver/forecast/descent.h"
#include "daemon/solver/forecast/expected_makespan.h"
#include "daemon/solver/math/random.h"
#include "tests/unit/forecast/table_checks.h"

namespace tempod {
namespace {

// Up to 6 ranks of 5 slots, with empty slots and several replicas on a rank.
Placement random_placement(Random& random) {
  const int ranks = random.between(1, 6);
  const int slots = ranks * random.between(1, 5);
  const int experts = random.between(1, slots);
  std::vector<std::int32_t> phy2log(slots);
  for (int slot = 0; slot < slots; ++slot) {
    phy2log[slot] = slot < experts ? slot : random.between(kEmptySlot, experts - 1);
  }
  random.shuffle(std::span(phy2log));
  return {ranks, experts, phy2log};
}

Cluster random_cluster(Random& random, int ranks) {
  const std::array costs{kDefaultCost,
                         Cost{},
                         Cost{.b = 1},
                         Cost{.beta = 1},
                         Cost{.b = 1, .b2 = 50, .tile = 1},
                         Cost{.a = 1e9, .b = 1e-9, .gamma = 1e-30},
                         Cost{.b = 1e9, .b2 = 1e9, .tile = 1 << 30, .beta = 1e9}};
  Cluster cluster{.cost = random.pick(costs), .ranks_per_node = random.between(1, 6)};
  if (random.one_in(2)) return cluster;
  for (int rank = 0; rank < ranks; ++rank) {
    cluster.speeds.push_back(random.pick(std::array{0.01, 0.8, 1.0, 1.0, 100.0}));
  }
  return cluster;
}

void record_random(Random& random, Count scale, int batches, History& history) {
  std::vector<Count> counts(history.experts() * history.nodes());
  for (int batch = 0; batch < batches; ++batch) {
    for (Count& count : counts)
      count = random.one_in(4) ? 0 : scale - random.bits() % (scale / 2 + 1);
    history.record(counts);
  }
}

}  // namespace

TEST_CASE("every policy gives valid and repeatable tables on odd layers") {
  constexpr std::array<Count, 6> kScales{0, 1, 4, 300, 1U << 31, 0xffffffff};
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Random random{seed};
    const Placement placement = random_placement(random);
    const Cluster cluster = random_cluster(random, placement.ranks());
    const Baseline baseline = random.one_in(2) ? Baseline::kUniform : Baseline::kNearest;
    const Count scale = random.pick(kScales);
    for (const Policy policy : kTablePolicies) {
      CAPTURE(name_of(policy));
      History history(placement.experts(), cluster.nodes(placement.ranks()), random.between(1, 40));
      Plan plan;
      for (int refresh = 0; refresh < 4; ++refresh) {
        record_random(random, scale, random.between(1, 12), history);
        const Plan* current = refresh == 0 ? nullptr : &plan;
        const Plan next = refresh_plan(policy, baseline, placement, cluster, history, current);
        REQUIRE(next.table ==
                refresh_plan(policy, baseline, placement, cluster, history, current).table);
        plan = next;
        REQUIRE(is_table(placement, plan.table.shares));
        for (const Shares& own : plan.table.by_node) REQUIRE(is_table(placement, own));
        REQUIRE(std::isfinite(plan.expected_us + plan.baseline_us));
      }
      const Shares shares = fit_shares(policy, placement, cluster, history);
      REQUIRE(is_table(placement, shares));
      if (policy != Policy::kTempo) continue;
      REQUIRE(time_on(history, placement, cluster, shares) <=
              time_on(history, placement, cluster, uniform_of(placement)));
    }
  }
}

TEST_CASE("tempo is close to the best table on a grid, on later batches") {
  const Simd simd = GENERATE(Simd::kPortable, best_simd());
  const Placement placement(3, 6, {0, 1, 3, 1, 2, 4, 2, 0, 5});
  double gaps = 0;
  constexpr int kCases = 12;
  for (int seed = 0; seed < kCases; ++seed) {
    const Cluster cluster{kDefaultCost, {1, seed % 3 == 0 ? 0.7 : 1, 1}};
    Traffic traffic(seed, 6, std::array{4, 60, 900, 6000}[seed % 4]);
    const History past = traffic.history(32);
    const History later = traffic.history(96);
    const MakespanSampler sampler(placement, cluster, Window::all(later));
    double best = INFINITY;
    for (int point = 0; point < 9 * 9 * 9; ++point) {
      const std::array eighths{point % 9, point / 9 % 9, point / 81};
      const double x = eighths[0] / 8.0, y = eighths[1] / 8.0, z = eighths[2] / 8.0;
      best = std::min(best, sampler.mean_makespan({x, y, 1, 1 - y, z, 1, 1 - z, 1 - x, 1}));
    }
    const double gap =
        sampler.mean_makespan(fit_expected(placement, cluster, Window::all(past), simd)) / best;
    CAPTURE(seed);
    CHECK(gap < 1.05);
    gaps += gap;
  }
  CHECK(gaps / kCases < 1.01);
}

TEST_CASE("tempo beats the other tables on later batches, with either instruction set") {
  const Cluster cluster{kDefaultCost};
  const int tokens_per_rank = GENERATE(2, 128, 512);
  std::map<Policy, double> time;
  double portable = 0;
  for (int seed = 0; seed < 8; ++seed) {
    Traffic traffic(seed, 128, tokens_per_rank * 16 * 8);
    const Placement placement = traffic.placement(16, 160);
    const History past = traffic.history(32);
    const History later = traffic.history(64);
    for (const Policy policy : kTablePolicies) {
      time[policy] +=
          time_on(later, placement, cluster, fit_shares(policy, placement, cluster, past));
    }
    portable += time_on(later, placement, cluster,
                        fit_expected(placement, cluster, Window::all(past), Simd::kPortable));
  }
  CAPTURE(tokens_per_rank);
  for (const Policy policy : kTablePolicies) CHECK(time[Policy::kTempo] <= time[policy]);
  CHECK(portable == Approx(time[Policy::kTempo]).epsilon(0.003));
}

TEST_CASE("one hot expert is split and six cold ones are not, from a single batch") {
  const Placement placement(2, 7, {0, 1, 2, 3, 4, 5, 6, 0, 1, 2, 3, 4, 5, 6});
  const Cluster cluster{{.b = 15, .beta = 0.1}};
  const History history = history_of({{600, 30, 30, 30, 30, 30, 30}});
  const Shares shares = fit_shares(Policy::kTempo, placement, cluster, history);
  CHECK(time_on(history, placement, cluster, shares) == Approx(60));
}

TEST_CASE("a faster rank gets a larger share") {
  const Placement placement(2, 1, {0, 0});
  const Cluster cluster{{.beta = 1}, {3, 1}};
  const Shares shares = fit_shares(Policy::kTempo, placement, cluster, history_of({{40'000}}));
  CHECK(shares[0] == Approx(0.75).margin(0.01));
}

TEST_CASE("a chain of moves relieves a rank whose neighbours are all busy") {
  // The ranks hold 3, 2, 2 and 1 active slots, and no single move lowers the largest.
  const Placement placement(4, 8, {0, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7, -1});
  const Cluster cluster{{.b = 10}};
  const History history = history_of({std::vector<Count>(8, 50)});
  const Shares stuck{1, 1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 0};
  const Rates rates(Window::all(history), best_simd());
  for (const int chains : {0, 1}) {
    SoftMakespan soft(placement, cluster, rates, 1, best_simd());
    soft.load(stuck);
    descend(soft, {.sweeps = 1, .chains = chains});
    CHECK(time_on(history, placement, cluster, soft.shares()) == Approx(chains == 0 ? 30 : 20));
  }
}

TEST_CASE("the other policies' tables cope with tiny and unseen counts") {
  const Placement placement(2, 4, {0, 1, 2, 3, 0, 1, 2, 3});
  const Cluster cluster{kDefaultCost};
  const History rare = history_of({{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 0, 0}, {0, 0, 0, 0}});
  for (const Policy policy : {Policy::kMetro, Policy::kTempoFast}) {
    const Shares shares = fit_shares(policy, placement, cluster, rare);
    CHECK(shares[0] + shares[1] == 1);
    CHECK(shares[2] + shares[3] == 1);
  }
  const Placement pair(2, 1, {0, 0});
  CHECK(fit_shares(Policy::kTokenLp, pair, cluster, history_of({{1}, {0}, {0}}))[0] == Approx(0.5));
  CHECK(fit_shares(Policy::kStatic, pair, cluster, history_of({{9}})) == Shares{1, 0});
}

TEST_CASE("a history that is empty or of another model is refused") {
  const Placement placement(2, 1, {0, 0});
  const Cluster cluster{kDefaultCost};
  CHECK_THROWS_WITH(
      refresh_plan(Policy::kTempo, Baseline::kUniform, placement, cluster, History(1), nullptr),
      Catch::Contains("no batch"));
  CHECK_THROWS_WITH(fit_shares(Policy::kMetro, placement, cluster, history_of({{1, 2}})),
                    Catch::Contains("2 experts"));
}

}  // namespace tempod
