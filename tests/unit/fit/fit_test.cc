#include "daemon/planner/fit/fit.h"

#include <catch2/catch.hpp>

#include "daemon/planner/fit/two_lines.h"
#include "daemon/solver/math/random.h"
#include "tests/support/timing_grid.h"

namespace tempod {
namespace {

using Catch::Contains;

std::string warnings_of(const Fit& fit) {
  std::string text;
  for (const std::string& warning : fit.warnings) text += warning + "\n";
  return text;
}

std::vector<Timing> with_noise(std::vector<Timing> timings, double most, unsigned seed) {
  Random random{seed};
  for (Timing& timing : timings) timing.time_us *= 1 + most * (2 * random.uniform() - 1);
  return timings;
}

}  // namespace

TEST_CASE("whole-layer timings give delta, if they are of two numbers of ranks") {
  Cost cost = kDecodeCost;
  cost.delta = 0.02;
  std::vector<Timing> timings;
  for (const int ranks : {4, 16}) {
    for (Timing timing : timings_of(cost)) {
      timing.batch_picks = ranks * timing.tokens;
      timing.time_us = timing.modelled_us(cost);
      timings.push_back(timing);
    }
  }
  const Fit fit = fit_experts(timings);
  CHECK(fit.cost.delta == Approx(cost.delta).epsilon(0.01));
  CHECK(fit.cost.beta == Approx(cost.beta).epsilon(0.02));
  CHECK(fit.warnings.empty());
  timings.resize(timings.size() / 2);
  CHECK_THAT(warnings_of(fit_experts(timings)), Contains("delta from beta"));
}

TEST_CASE("the fit's design matrix gives the cost model's times") {
  const Cost& cost = kDecodeCost;
  const TwoLines lines = lines_of(cost);
  for (const Sample& sample : samples_of(timings_of(cost), cost.tile)) {
    CHECK(lines.relative_error(sample) == Approx(0).margin(1e-12));
  }
}

TEST_CASE("uneven tokens fill some experts' next tile only") {
  CHECK(Timing{4, 4 * 64 + 1}.load(64).tiles == 5);
  CHECK(Timing{4, 4 * 64}.load(64).tiles == 4);
}

TEST_CASE("exact timings give back every constant, whatever the tile") {
  const int tile = GENERATE(16, 32, 64, 128, 256);
  const Cost cost{.a = 20, .b = 15, .b2 = 0.09375 * tile, .tile = tile, .c = 10, .beta = 0.11};
  const Fit fit = fit_experts(timings_of(cost));
  CHECK(fit.cost == cost);
  CHECK(fit.error_max < 1e-6);
  CHECK(warnings_of(fit).empty());
}

TEST_CASE("where the tiles explain all, beta is their slope and nothing is in doubt") {
  const Fit fit = fit_experts(timings_of({.a = 17, .b = 15, .b2 = 2, .tile = 32}));
  CHECK(fit.cost == Cost{.a = 17, .b = 15, .b2 = 2, .tile = 32, .beta = 0.0625});
  CHECK(warnings_of(fit).empty());
}

TEST_CASE("noise moves the constants little, and invents no tile") {
  const unsigned seed = GENERATE(range(0, 10));
  const Fit tiled = fit_experts(with_noise(timings_of(kPrefillCost), 0.03, seed));
  CHECK(tiled.cost.tile == kPrefillCost.tile);
  CHECK(tiled.cost.b == Approx(kPrefillCost.b).epsilon(0.05));
  CHECK(tiled.cost.b2 == Approx(kPrefillCost.b2).epsilon(0.2));
  CHECK(tiled.cost.beta == Approx(kPrefillCost.beta).epsilon(0.05));
  CHECK(tiled.error_mean < 0.02);

  const Cost plain{.a = 20, .b = 15, .c = 10, .beta = 0.1};
  CHECK(fit_experts(with_noise(timings_of(plain), 0.03, seed)).cost.b2 < 0.02 * plain.b);
}

TEST_CASE("a few timings of a disturbed GPU do not bend the fit") {
  std::vector<Timing> timings = timings_of(kDecodeCost);
  for (const int disturbed : {3, 40, 77}) timings[disturbed].time_us *= 5;
  const Fit fit = fit_experts(timings);
  CHECK(fit.cost.b == Approx(kDecodeCost.b).epsilon(0.01));
  CHECK(fit.cost.beta == Approx(kDecodeCost.beta).epsilon(0.01));
  CHECK(fit.error_max == Approx(0.8).epsilon(0.01));
}

TEST_CASE("a fit names what its timings leave loose") {
  CHECK_THAT(warnings_of(fit_experts(timings_of(kDecodeCost, {8}))), Contains("pin down a and b"));
  CHECK_THAT(warnings_of(fit_experts(timings_of(kDecodeCost, {1, 2, 8, 32}, {1, 2, 4, 8}))),
             Contains("c and beta") && Contains("b2 and tile") && !Contains("a and b."));
  CHECK_THAT(warnings_of(fit_experts(timings_of(kDecodeCost, {1}, {1}))), Contains("fewer than"));
}

TEST_CASE("a poor fit warns, and its constants are still valid") {
  const Fit fit = fit_experts(with_noise(timings_of(kDecodeCost), 0.9, GENERATE(range(0, 5))));
  CHECK_THAT(warnings_of(fit), Contains("over 10%"));
  CHECK_NOTHROW(fit.cost.validate());
}

TEST_CASE("the traffic line is fitted alone") {
  const Fit fit = fit_traffic(std::vector<Timing>{{0, 10, 31}, {0, 1000, 130}, {0, 10000, 1030}});
  CHECK(fit.cost == Cost{.c2 = 30, .gamma = 0.1});
  CHECK(fit.warnings.empty());
  CHECK_THAT(warnings_of(fit_traffic(std::vector<Timing>{{0, 64, 40}})), Contains("c2 and gamma"));
}

}  // namespace tempod
