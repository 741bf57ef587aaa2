#include <catch2/catch.hpp>

#include "daemon/solver/forecast/plan.h"
#include "daemon/solver/math/random.h"

namespace tempod {
namespace {

// Two ranks that both hold all eight experts.
const Placement kEverywhere(2, 8, {0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7});

struct Layer {
  explicit Layer(const Cost& cost) : cluster{cost} {}

  // In each batch, `active` experts drawn by chance get `tokens` each.
  void play(int batches, int active, Count tokens) {
    for (int batch = 0; batch < batches; ++batch) {
      std::vector<Count> counts(8);
      std::fill_n(counts.begin(), active, tokens);
      random.shuffle(std::span(counts));
      history.record(counts);
      if (history.recorded() % kRefreshBatches > 0) continue;
      plan = refresh_plan(Policy::kSameStep, Baseline::kUniform, kEverywhere, cluster, history,
                          plan ? &*plan : nullptr);
    }
  }

  Cluster cluster;
  History history{8};
  Random random{1};
  std::optional<Plan> plan;
};

}  // namespace

TEST_CASE("a layer is searched, without rounds, where chance picks its active experts") {
  Layer layer({.b = 15, .beta = 0.1});
  layer.play(32, 4, 2);
  REQUIRE(layer.plan->search.rounds() == 0);
  CHECK(layer.plan->must_be_sent());
  CHECK(layer.plan->search.makespan_us() == Approx(30));
  CHECK(layer.plan->search.baseline_us() > 45);
}

TEST_CASE("a layer keeps its table where a search would save less than its own time") {
  Layer tiny({.b = 0.3, .beta = 0.002});
  tiny.play(64, 4, 2);
  CHECK_FALSE(tiny.plan->search.rounds());

  // With every expert active, the table is as good as any search.
  Layer full({.b = 15, .beta = 0.1});
  full.play(32, 4, 2);
  full.play(256, 8, 2);
  CHECK_FALSE(full.plan->search.rounds());
  CHECK(full.plan->must_be_sent());
}

TEST_CASE("rounds are paid for where experts must be split, and no more than are needed") {
  Layer layer({.b = 100, .beta = 0.1});
  layer.play(32, 3, 1500);
  REQUIRE(layer.plan->search.rounds() == 4);
  CHECK(layer.plan->search.makespan_us() == Approx(225).margin(1));
}

}  // namespace tempod
