#include <catch2/catch.hpp>

#include "daemon/planner/phase/diagram.h"

namespace tempod {
namespace {

// 64 experts, top-4, on 8 ranks.
Setup group(const Cost& cost) {
  return make_setup({.slots = 80,
                     .top_k = 4,
                     .cluster = {.cost = cost},
                     .judged_steps = 8,
                     .drift = 0.3,
                     .synthetic_layers = 4,
                     .synthetic_experts = 64});
}

}  // namespace

TEST_CASE("the boundary is where a rank's tokens take as long as its weights") {
  // All of a rank's 8 experts are active, and take 80 us: as long as 800 picks, or 200 tokens.
  const Boundary even = boundary_at(group({.b = 10, .beta = 0.1}), 0);
  CHECK(even.mean_rank.value() == Approx(200).epsilon(1e-3));
  CHECK(even.hottest_rank.value() == Approx(200).epsilon(1e-3));
  CHECK(boundary_at(group({.b = 10, .beta = 0.1, .c2 = 40, .gamma = 0.2}), 0).mean_rank.value() ==
        Approx(50).epsilon(1e-3));
  // Here every token picks the hottest expert, whose rank also has 7 of the 63 others.
  CHECK(boundary_at(group({.b = 100, .beta = 0.1}), 1.2).hottest_rank.value() ==
        Approx(8000 / (8 * (1 + 3 * 7 / 63.0))).epsilon(1e-3));
  CHECK_FALSE(boundary_at(group({.b = 10}), 1).mean_rank);
  CHECK_FALSE(boundary_at(group({.beta = 1}), 1).mean_rank);
}

TEST_CASE("the boundary counts the tiles after each expert's first") {
  // An expert with n tokens takes 10 + 2 (n / 100 - 1/2) us on the memory line, and 0.1 n us on the
  // compute line. They meet at n = 112.5, and a rank's 8 experts then have the picks of 225 tokens.
  const Boundary tiled = boundary_at(group({.b = 10, .b2 = 2, .tile = 100, .beta = 0.1}), 0);
  CHECK(tiled.mean_rank.value() == Approx(225).epsilon(1e-3));
  CHECK(tiled.hottest_rank.value() == Approx(225).epsilon(1e-3));
  // With no compute line, later tiles outweigh the first from n = 250 on.
  CHECK(boundary_at(group({.b = 10, .b2 = 5, .tile = 100}), 0).mean_rank.value() ==
        Approx(500).epsilon(1e-3));
  const Boundary skewed = boundary_at(group({.b = 10, .b2 = 5, .tile = 100}), 1);
  CHECK(skewed.hottest_rank.value() < skewed.mean_rank.value() / 2);
}

TEST_CASE("the cells that are played agree with the boundary, and tempo gains between its lines") {
  std::vector<int> reported;
  const PhaseDiagram diagram =
      phase_diagram(group({.b = 10, .beta = 0.1}),
                    {.layers = 4, .sizes = {16, 128, 2048}, .skews = {0, 1}, .own_size = 16},
                    [&](int done, int of) { reported.push_back(of - done); });
  CHECK(reported == std::vector{5, 4, 3, 2, 1, 0});
  REQUIRE(diagram.boundary.back().hottest_rank.value() < 128);
  REQUIRE(diagram.boundary.back().mean_rank.value() > 128);
  CHECK(diagram.cell(1, 0).regime == Regime::kMemory);
  CHECK(diagram.cell(1, 0).best_fixed == Policy::kMetro);
  CHECK(diagram.cell(1, 2).regime == Regime::kCompute);
  CHECK(diagram.cell(1, 2).best_fixed == Policy::kTokenLp);
  CHECK(diagram.cell(1, 2).gain_over_best() == Approx(0).margin(0.01));
  CHECK(diagram.cell(1, 1).gain_over_best() > 0.03);
  CHECK(diagram.own.value().tokens_per_rank == 16);
  CHECK(diagram.own.value().skew == Approx(0.6).margin(0.2));
}

}  // namespace tempod
