#include "daemon/planner/advice/advice.h"

#include <catch2/catch.hpp>

#include "daemon/planner/advice/headroom.h"
#include "daemon/planner/replay/evaluate.h"
#include "daemon/solver/batch/solve.h"
#include "daemon/solver/math/random.h"
#include "daemon/solver/place/eplb.h"

namespace tempod {
namespace {

Setup group(int ranks, int slots, const Cost& cost, double drift = kAssumedDrift) {
  return make_setup({.ranks = ranks,
                     .slots = slots,
                     .top_k = 4,
                     .cluster = {.cost = cost},
                     .judged_steps = 8,
                     .drift = drift,
                     .synthetic_layers = 3,
                     .synthetic_experts = 64});
}

Advice advice_for(const Setup& setup, int size, double slot_gigabytes = 1) {
  return advise(setup, {.sizes = {size}, .tradeoff = {.slot_gigabytes = slot_gigabytes}});
}

}  // namespace

TEST_CASE("the regime is the line that sets the time") {
  constexpr Cost kCost{.b = 10, .b2 = 5, .beta = 0.1, .gamma = 0.05};
  CHECK(binding_resource(kCost, {.active = 4, .tokens = 300, .tiles = 4}) == Regime::kMemory);
  CHECK(binding_resource(kCost, {.active = 4, .tokens = 500, .tiles = 4}) == Regime::kCompute);
  CHECK(binding_resource({.b = 10, .b2 = 5}, {1, 1280, 10}) == Regime::kCompute);
  CHECK(binding_resource({.b = 10, .c2 = 41}, {4, 4, 4}) == Regime::kTraffic);
  CHECK(regime_of({1, 9, 0}) == Regime::kCompute);
  CHECK(regime_of({3, 7, 0}) == Regime::kMixed);
}

TEST_CASE("no dispatch is below the even floor, and an even batch is on it") {
  CHECK(even_floor_us({{.a = 1, .b = 10, .b2 = 2}}, 2, std::vector<Count>{130, 0, 130}) == 13);
  CHECK(even_floor_us({{.beta = 1}, {1, 3}}, 2, std::vector<Count>{100, 300}) == 100);
  for (int seed = 0; seed < 200; ++seed) {
    Random random{seed};
    const Cluster cluster{{.a = 20 * random.uniform(),
                           .b = 10,
                           .b2 = 20 * random.uniform(),
                           .tile = 16,
                           .beta = random.uniform(),
                           .c2 = 50 * random.uniform()},
                          {1, 0.5 + random.uniform(), 1}};
    std::vector<Count> counts(5);
    for (Count& count : counts) count = random.bits() % 60;
    const Placement placement =
        eplb_placement(std::vector<double>(counts.begin(), counts.end()), 3, 9);
    CHECK(even_floor_us(cluster, 3, counts) <=
          solve_batch(Policy::kTempo, placement, cluster, counts).makespan_us + 1e-9);
  }
}

TEST_CASE("a choice must save more than its daemon, its new placement and its memory are worth") {
  const std::vector<Alternative> choices{
      {}, {.with_tempod = true, .gain = 0.04}, {Placer::kSearch, 0, 2, true, 0.10}};
  CHECK(best_of(choices, {.expert_share = 0.5, .slot_gigabytes = 1}) == choices[2]);
  CHECK(best_of(choices, {.expert_share = 0.5, .slot_gigabytes = 10}) == choices[1]);
  CHECK(best_of(choices, {.expert_share = 0.1, .slot_gigabytes = 1}) == choices[0]);
}

TEST_CASE("advice states the gain that a replay finds, within its floors") {
  const Setup setup = group(8, 80, kDefaultCost);
  const Advice advice = advice_for(setup, 64);
  const auto played = evaluate(setup.scenario(64), Baseline::kUniform,
                               std::array{Policy::kUniform, Policy::kTempo});
  CHECK(advice.gain > 0.05);
  CHECK(advice.gain ==
        Approx(gain_over(played[0].makespan_us, played[1].makespan_us)).margin(0.01));
  CHECK(advice.gain <= advice.any_dispatch_gain);
  CHECK(advice.any_dispatch_gain <= advice.even_gain);
  CHECK(advice.choices[0].gain == 0);
  CHECK(advice.choices[1].gain == advice.gain);
}

TEST_CASE("with no replicas there is no gain, and more slots are advised unless memory is dear") {
  const Setup setup = group(32, 64, {.beta = 0.1});
  const Advice advice = advice_for(setup, 512);
  CHECK(advice.gain == 0);
  CHECK(advice.regime == Regime::kCompute);
  CHECK(advice.limit == Limit::kNoReplicas);
  CHECK(advice.best.slots > 64);
  CHECK(advice.best.gain > 0.2);
  CHECK(advice_for(setup, 512, 1000).best.slots == 64);
}

TEST_CASE("a very stale placement is the limit, and a fresh one is advised") {
  Setup setup = group(16, 80, {.beta = 0.1}, 2);
  setup.is_eplb = false;
  setup.drift = 0;
  const Advice advice = advice_for(setup, 512, 1000);
  CHECK(advice.limit == Limit::kPlacement);
  CHECK(advice.best.placer != Placer::kCurrent);
  CHECK(advice.best.slots == 80);
}

}  // namespace tempod
