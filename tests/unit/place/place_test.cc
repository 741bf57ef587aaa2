#include "daemon/solver/place/place.h"

#include <catch2/catch.hpp>

#include "daemon/solver/forecast/expected_makespan.h"
#include "daemon/solver/forecast/makespan_sampler.h"
#include "daemon/solver/math/random.h"
#include "daemon/solver/place/zones.h"
#include "tests/support/traffic.h"

namespace tempod {
namespace {

using Catch::Contains;

constexpr int kExperts = 64;
constexpr int kTopK = 4;

// Seeded layers of one shape, judged by tempo's own tables on later batches.
struct Trial {
  PlaceGoal goal;
  double drift = 0;
  int layers = 12;

  template <typename Place>
  double makespan(Place place) const {
    const Cluster cluster{kDefaultCost};
    double sum = 0;
    for (int seed = 0; seed < layers; ++seed) {
      const History history = Traffic(seed, kExperts, goal.picks(goal.sizes[0])).history(48);
      Random random{seed};
      std::vector<double> load(kExperts);
      for (int batch = 0; batch < 16; ++batch) {
        for (int expert = 0; expert < kExperts; ++expert)
          load[expert] += history.batch(batch)[expert];
      }
      for (double& count : load) count *= std::exp(drift * random.normal());
      const Placement placement = place(load);
      sum += MakespanSampler(placement, cluster, {history, 32, 48})
                 .mean_makespan(fit_expected(placement, cluster, {history, 0, 32}));
    }
    return sum / layers;
  }

  double ours() const {
    return makespan([&](const auto& load) { return place_experts(load, goal); });
  }
  double eplb() const {
    return makespan([&](const auto& load) { return eplb_placement(load, goal); });
  }
};

Trial trial(int ranks, int slots, int tokens_per_rank, double drift) {
  return {{.ranks = ranks, .slots = slots, .top_k = kTopK, .sizes = {{tokens_per_rank}}}, drift};
}

TEST_CASE("in small batches every rank activates only its share of the experts") {
  const Trial small = trial(16, 80, 16, 0.3);
  const double four_slots_us = kDefaultCost.time({.active = 4, .tiles = 4});
  CHECK(small.ours() < 1.02 * four_slots_us);
  CHECK(small.eplb() > 1.1 * four_slots_us);
}

TEST_CASE("in large batches the search beats EPLB and its own start once traffic has drifted") {
  Trial large = trial(16, 80, 1024, 0.15);
  large.layers = 100;  // one unlucky expert sets a layer's time
  const double searched_us = large.ours();
  CHECK(searched_us < 0.98 * large.eplb());
  large.goal.effort = 0;
  CHECK(searched_us < large.ours());
}

TEST_CASE("with no drift it keeps up with EPLB, also where few ranks have a spare slot") {
  const auto [ranks, slots] = GENERATE(table<int, int>({{16, 80}, {36, 72}, {8, 64}}));
  const Trial steady = trial(ranks, slots, 1024, 0);
  CHECK(steady.ours() < 1.02 * steady.eplb());
}

TEST_CASE("one move is spent on the expert that overloads its rank") {
  const PlaceGoal goal{.ranks = 2, .slots = 6, .top_k = 1, .sizes = {{8192}}};
  const Placement current(2, 5, {0, 1, 2, 3, 4, 1});
  const std::array layers{rearrangements(std::vector<double>{100, 1, 1, 1, 1}, goal, current, 1)};
  CHECK(std::ranges::equal(spend_moves(layers, 1)[0].phy2log(), std::array{0, 1, 2, 3, 4, 0}));
}

TEST_CASE("moves go to the layers where they gain the most, and only if they are worth it") {
  const auto option = [](int moves, double value) {
    return Rearrangement{Placement(1, 1, std::vector(100 + moves, 0)), moves, value};
  };
  const std::vector<std::vector<Rearrangement>> layers{
      {option(0, 1.5), option(2, 1.4), option(10, 1.3)},
      {option(0, 1.5), option(4, 1.1), option(50, 1.099)}};
  const auto moves_within = [&](std::optional<int> max_moves) {
    const auto chosen = spend_moves(layers, max_moves);
    return std::pair(chosen[0].slots() - 100, chosen[1].slots() - 100);
  };
  CHECK(moves_within(1) == std::pair(0, 0));
  CHECK(moves_within(3) == std::pair(2, 0));
  CHECK(moves_within(5) == std::pair(0, 4));
  CHECK(moves_within(13) == std::pair(2, 4));
  CHECK(moves_within({}) == std::pair(10, 4));
}

TEST_CASE(
    "a current placement that violates the goal is replaced whole, or a move limit is refused") {
  const PlaceGoal goal{2, 6, 1, {{8}}, 2, 1};
  const std::vector<double> load{4, 3, 2, 1};
  const auto [row, cause] = GENERATE(
      table<std::vector<int>, std::string>({{{0, 1, -1, 2, 3, 2}, "has empty slots"},
                                            {{0, 1, 2, 2, 3, 3}, "a group on several nodes"}}));
  const Placement current(2, 4, row);
  CHECK_THROWS_WITH(rearrangements(load, goal, current, 100), Contains(cause));
  const auto found = rearrangements(load, goal, current, {});
  REQUIRE(found.size() == 1);
  CHECK(violation_of(found[0].placement, goal) == nullptr);
}

TEST_CASE("a goal or a load that cannot be placed is refused with its cause") {
  const std::vector<double> load(8, 1);
  CHECK_THROWS_WITH(place_experts(load, {2, 6, 1, {{8}}}), Contains("cannot hold 8 experts"));
  CHECK_THROWS_WITH(place_experts(load, {2, 8, 1}), Contains("batch sizes is 0"));
  CHECK_THROWS_WITH(place_experts(load, {2, 8, 9, {{8}}}), Contains("top-k is 9"));
  CHECK_THROWS_WITH(place_experts(load, {2, 8, 1, {{8}}, 3}), Contains("into 3 groups"));
  CHECK_THROWS_WITH(place_experts(load, {3, 9, 1, {{8}}, 4, 1}), Contains("among 3 nodes"));
  CHECK_THROWS_WITH(place_experts(load, {3, 9, 1, {{8}}, 4, 2}), Contains("do not fill nodes"));
  CHECK_THROWS_WITH(place_experts(std::vector{1.0, -1.0}, {1, 2, 1, {{8}}}), Contains("is -1"));
}

}  // namespace
}  // namespace tempod
