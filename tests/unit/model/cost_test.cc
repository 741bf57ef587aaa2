#include <catch2/catch.hpp>

#include <cmath>

#include "daemon/model/cluster.h"
#include "daemon/model/stock.h"

namespace tempod {

TEST_CASE("a rank's time is the largest of the memory, compute and traffic lines") {
  const Cost cost{
      .a = 10, .b = 15, .b2 = 5, .tile = 100, .c = 2, .beta = 0.2, .c2 = 30, .gamma = 0.1};
  CHECK(cost.time({.active = 3, .tokens = 210, .tiles = 5}) == Approx(65));
  CHECK(cost.time({.active = 1, .tokens = 1000, .tiles = 10}) == Approx(202));
  CHECK(cost.time({}) == Approx(30));
}

TEST_CASE("the lines agree in double, float and integer arithmetic") {
  const Cost cost{.a = 10, .b = 15, .b2 = 5, .c = 2, .beta = 3, .c2 = 50, .gamma = 1};
  const auto [tokens, us] = GENERATE(table<int, int>({{3, 65}, {20, 70}, {100, 302}}));
  CHECK(rank_time(cost, memory_added(cost, 3, 2), tokens) == us);
  CHECK(rank_time<float>(cost, memory_added<float>(cost, 3, 2), tokens) == us);
  CHECK(rank_time<unsigned>(cost, memory_added<unsigned>(cost, 3, 2), tokens) == us);
}

TEST_CASE("each row of the table of terms names a member of its own, on the line that it says") {
  for (const CostTerm& term : kCostTerms) {
    CAPTURE(term.name);
    CHECK(std::ranges::count(kCostTerms, term.time_us, &CostTerm::time_us) == 1);
    if (!term.is_time()) continue;
    Cost cost;
    cost.*term.time_us = 1;
    CHECK(memory_line(cost, memory_added(cost, 1, 1)) == (term.line == CostLine::kMemory));
    CHECK(compute_line(cost, 1) == (term.line == CostLine::kCompute));
    CHECK(traffic_line(cost, 1) == (term.line == CostLine::kTraffic));
    CHECK((cost.without_traffic() == cost) == (term.line != CostLine::kTraffic));
    CHECK((cost.for_group(false) == cost) == (term.line != CostLine::kAll));
    cost.*term.time_us = -1;
    CHECK_THROWS_WITH(cost.validate(),
                      Catch::Contains(std::string("cost.") + term.name + " is -1"));
  }
}

TEST_CASE("the makespan counts tiles by slot and divides by each rank's speed") {
  const Placement placement(2, 3, {0, 1, 2, 0});
  Cluster cluster{.cost = {.b = 10, .b2 = 4, .tile = 8}};
  const Dispatch tokens{9, 1, 8, 0};
  CHECK(makespan(placement, cluster, tokens) == Approx(24));
  cluster.speeds = {1, 0.25};
  CHECK(makespan(placement, cluster, tokens) == Approx(40));
}

TEST_CASE("every rank pays delta for the whole batch, at its own speed") {
  const Placement placement(2, 3, {0, 1, 2, 0});
  Cluster cluster{.cost = {.b = 10, .delta = 0.5}};
  const Dispatch tokens{9, 1, 0, 0};
  CHECK(makespan(placement, cluster, tokens) == Approx(20 + 5));
  CHECK(makespan(placement, cluster.for_batch(tokens), tokens) == Approx(20 + 5));
  cluster.speeds = {1, 0.1};
  CHECK(makespan(placement, cluster, tokens) == Approx(50));  // the idle rank
}

TEST_CASE("replicas cost only with more slots than the stock engine has") {
  const Cluster stock{.cost = {.a = 1, .b = 10, .c = 2, .c2 = 3}, .replicas_us = 8};
  CHECK(stock.for_slots(4, 10, 12).cost == stock.cost);  // three a rank, as without replicas
  const Cluster wider = stock.for_slots(4, 12, 16);
  CHECK(wider.cost == Cost{.a = 9, .b = 10, .c = 10, .c2 = 3});
  CHECK(wider.for_slots(4, 12, 20).cost == wider.cost);
  CHECK(wider.for_slots(4, 12, 12).cost == stock.cost);
  CHECK(StockEngine(4, 12).makespan_us(wider, std::vector<Count>(12, 1)) == 31);
}

TEST_CASE("a bad cost or speed is refused by name") {
  using Catch::Contains;
  CHECK_THROWS_WITH((Cost{.b = -1}.validate()), Contains("cost.b is -1"));
  CHECK_THROWS_WITH((Cost{.beta = NAN}.validate()), Contains("cost.beta"));
  CHECK_THROWS_WITH((Cost{.tile = 0}.validate()), Contains("cost.tile is 0"));
  CHECK_THROWS_WITH((Cluster{kDefaultCost, {1}}.validate(2)), Contains("1 entries for 2 ranks"));
  CHECK_THROWS_WITH((Cluster{kDefaultCost, {1, 0}}.validate(2)), Contains("speeds[1] is 0"));
}

}  // namespace tempod
