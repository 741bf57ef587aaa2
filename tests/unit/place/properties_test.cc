// What holds for every shape, load and cost, whatever the search finds.
#include <catch2/catch.hpp>

#include <set>

#include "daemon/solver/math/random.h"
#include "daemon/solver/place/anneal.h"
#include "daemon/solver/place/drift.h"
#include "daemon/solver/place/initial_layout.h"
#include "daemon/solver/place/place.h"
#include "daemon/solver/place/zones.h"

namespace tempod {
namespace {

struct Case {
  explicit Case(int seed) {
    Random random{seed};
    const int nodes = random.between(1, 3);
    goal.ranks_per_node = random.between(1, 4);
    goal.ranks = nodes * goal.ranks_per_node;
    goal.groups = random.between(0, 1) == 0 ? 1 : nodes * random.between(1, 2);
    load.resize(goal.groups * random.between(1, 36 / goal.groups));
    goal.slots = (int(load.size() - 1) / goal.ranks + random.between(1, 4)) * goal.ranks;
    goal.top_k = random.between(1, std::min<int>(load.size(), 4));
    goal.effort = 0.05;
    const int skew = random.between(0, 12);
    for (double& count : load)
      count = random.between(0, 7) == 0 ? 0 : std::ldexp(1, random.between(0, skew));
    const std::array costs{kDefaultCost, Cost{}, Cost{.b = 1}, Cost{.beta = 1e9},
                           Cost{.b = 1, .b2 = 1e9, .tile = 1}};
    const Cost cost = costs[std::max(random.between(-4, 4), 0)];
    for (int sizes = random.between(1, 3); sizes > 0; --sizes)
      goal.sizes.push_back({1 << random.between(0, 12), cost});
  }

  // EPLB's for other traffic.
  Placement stale() const { return eplb_placement(std::vector(load.rbegin(), load.rend()), goal); }

  std::vector<double> load;
  PlaceGoal goal;
};

std::multiset<int> experts_on(const Placement& placement, int rank) {
  const int width = placement.slots_per_rank();
  const auto held = placement.phy2log().subspan(rank * width, width);
  return {held.begin(), held.end()};
}

// The constructor of Placement has checked that no expert is lost.
void check_meets_goal(const Placement& placement, const PlaceGoal& goal) {
  REQUIRE(placement.slots() == goal.slots);
  std::vector<std::set<int>> nodes_of_group(goal.groups);
  for (int slot = 0; slot < goal.slots; ++slot) {
    const int expert = placement.phy2log()[slot];
    REQUIRE(expert >= 0);
    nodes_of_group[expert * goal.groups / placement.experts()].insert(placement.rank_of(slot) /
                                                                      goal.ranks_per_node);
  }
  for (const auto& nodes : nodes_of_group) CHECK((goal.groups == 1 || nodes.size() == 1));
}

TEST_CASE("a placement fills its slots, keeps its groups, repeats no expert and repeats itself") {
  const int seed = GENERATE(range(0, 150));
  CAPTURE(seed);
  const Case example(seed);
  const Placement placement = place_experts(example.load, example.goal);
  check_meets_goal(placement, example.goal);
  check_meets_goal(eplb_placement(example.load, example.goal), example.goal);
  const int most = std::min(placement.slots_per_rank(), placement.experts() / example.goal.zones());
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    const auto held = experts_on(placement, rank);
    CHECK(std::set(held.begin(), held.end()).size() == most);
  }
  CHECK(count_moves(placement, place_experts(example.load, example.goal)) == 0);
}

TEST_CASE("rearranging rewrites only the slots that it counts, and no more than it may") {
  const int seed = GENERATE(range(0, 100));
  CAPTURE(seed);
  const Case example(seed);
  const Placement current = example.stale();
  const int max_moves = seed % 9;
  const std::vector layers(3, rearrangements(example.load, example.goal, current, max_moves));
  CHECK(layers[0][0].moves == 0);
  for (const Rearrangement& option : layers[0]) {
    check_meets_goal(option.placement, example.goal);
    CHECK(std::isfinite(option.value));
    int fetched = 0;
    for (int rank = 0; rank < current.ranks(); ++rank) {
      std::vector<int> added;
      std::ranges::set_difference(experts_on(option.placement, rank), experts_on(current, rank),
                                  std::back_inserter(added));
      fetched += std::ssize(added);
    }
    CHECK(option.moves == fetched);
  }
  int moves = 0;
  for (const Placement& layer : spend_moves(layers, max_moves))
    moves += count_moves(current, layer);
  CHECK(moves <= max_moves);
}

TEST_CASE("the objective's running value is the one that it would compute afresh") {
  const int seed = GENERATE(range(0, 40));
  CAPTURE(seed);
  Case example(seed);
  for (BatchSize& size : example.goal.sizes) size.cost = kDefaultCost;
  const std::vector<double> fractions = expected_fractions(example.load, 0);
  Objective searched(fractions, example.goal, layout_of(example.stale()));
  Objective fresh = searched;
  Annealer(fractions, example.goal.zones(), searched).run(0.2);
  fresh.load(searched.layout());
  CHECK(searched.recompute(0) == Approx(fresh.recompute(0)));

  // A change is kept just when it adds less than the allowance. These sizes are never simulated.
  example.goal.sizes = {{1, {.b = 15}}, {4, {.b = 15}}};
  Objective planned(fractions, example.goal, searched.layout());
  const int last = example.goal.slots - 1;
  const Change swap = Change().put(0, planned.layout().at(last)).put(last, planned.layout().at(0));
  Objective swapped = planned;
  const double before = swapped.recompute(0);
  REQUIRE(swapped.try_change(swap, 1e9));
  const double rise = swapped.recompute(0) - before;
  planned.recompute(0);
  CHECK_FALSE(planned.try_change(swap, rise - 1e-4));
  CHECK(planned.try_change(swap, rise + 1e-4));
}

}  // namespace
}  // namespace tempod
