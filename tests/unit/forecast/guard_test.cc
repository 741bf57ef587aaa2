#include "daemon/solver/forecast/traffic_shift.h"
#include "tests/unit/forecast/table_checks.h"

namespace tempod {
namespace {

// One layer in a closed loop, with its first plan made.
struct Loop {
  Loop(int seed, int tokens_per_rank, Policy chosen = Policy::kTempo)
      : policy(chosen),
        traffic(seed, 64, tokens_per_rank * 8 * 8),
        placement(traffic.placement(8, 96)) {
    traffic.record(history, kHistoryBatches);
    plan = refresh_plan(policy, Baseline::kUniform, placement, cluster, history, nullptr);
  }

  // Returns whether the table changed.
  bool advance(int batches = kRefreshBatches) {
    traffic.record(history, batches);
    const Plan before = plan;
    plan = refresh_plan(policy, Baseline::kUniform, placement, cluster, history, &before);
    return plan.table != before.table;
  }

  Policy policy;
  Traffic traffic;
  Placement placement;
  Cluster cluster{kDefaultCost};
  History history{64};
  Plan plan;
};

Verdict verdict_on(BatchMakespans score) { return judge(std::vector(16, score), 8); }

}  // namespace

TEST_CASE("a challenger needs a margin, and the baseline none") {
  const double just_under = 1 - 0.9 * kGuardMargin;
  const double just_over = 1 - 1.1 * kGuardMargin;
  CHECK(verdict_on({.baseline_us = 2, .served_us = 1, .challenger_us = just_under}) ==
        Verdict::kKeep);
  CHECK(verdict_on({.baseline_us = 2, .served_us = 1, .challenger_us = just_over}) ==
        Verdict::kChallenger);
  CHECK(verdict_on({.baseline_us = 1, .served_us = 1, .challenger_us = just_under}) ==
        Verdict::kBaseline);
  CHECK(verdict_on({.baseline_us = 1, .served_us = 2, .challenger_us = 1.5}) == Verdict::kBaseline);
  CHECK(verdict_on({}) == Verdict::kBaseline);
}

TEST_CASE("a small lead must last for two trials, and a clear one need not") {
  std::vector<BatchMakespans> scores(16,
                                     {.baseline_us = 100, .served_us = 100, .challenger_us = 99});
  CHECK(judge(scores, 8) == Verdict::kChallenger);
  CHECK(judge(scores, 16) == Verdict::kBaseline);
  for (int i = 0; i < 8; ++i) scores[i].challenger_us = 101;
  CHECK(judge(scores, 8) == Verdict::kBaseline);
  for (int i = 8; i < 16; ++i) scores[i].challenger_us = 96;
  CHECK(judge(scores, 8) == Verdict::kChallenger);
}

TEST_CASE("one outlying batch does not win a trial") {
  std::vector<BatchMakespans> scores(8,
                                     {.baseline_us = 200, .served_us = 100, .challenger_us = 101});
  scores[3].challenger_us = 70;
  CHECK(judge(scores, 8) == Verdict::kKeep);
}

TEST_CASE("a table that fits only the batches it was made from is not served") {
  const Placement placement(2, 3, {0, 1, 0, 2});
  const Cluster cluster{{.beta = 1}};
  History history(3);
  for (int i = 0; i < 24; ++i) history.record(std::vector<Count>{1000, 1000, 0});
  for (int i = 0; i < 8; ++i) history.record(std::vector<Count>{1000, 0, 1000});
  for (const Baseline baseline : {Baseline::kUniform, Baseline::kNearest}) {
    const Plan plan = refresh_plan(Policy::kTempo, baseline, placement, cluster, history, nullptr);
    CHECK(plan.is_baseline);
    CHECK(plan.table.nearest == (baseline == Baseline::kNearest));
    CHECK(plan.expected_us == plan.baseline_us);
    CHECK(plan.baseline_us == Approx(1500).epsilon(0.01));
  }
}

TEST_CASE("steady traffic nearly always leaves the table as it is") {
  int changes = 0;
  for (int seed = 0; seed < 12; ++seed) {
    Loop loop(seed, std::array{2, 32, 128, 512}[seed % 4]);
    for (int refresh = 0; refresh < 8; ++refresh) loop.advance();
    for (int refresh = 0; refresh < 25; ++refresh) changes += loop.advance();
    CHECK(loop.plan.expected_us <= loop.plan.baseline_us);
  }
  CHECK(changes <= 6);
}

TEST_CASE("tables recover within 32 batches of a shift, however often they are refreshed") {
  const int tokens_per_rank = GENERATE(1, 256, 1024);
  const int stride = GENERATE(1, kRefreshBatches);
  constexpr int kSeeds = 8;
  double stale = 0;
  double recovered = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Loop loop(seed, tokens_per_rank);
    // Long enough for the table's savings to cover what it loses in the shift.
    for (int refresh = 0; refresh < 16; ++refresh) loop.advance();
    const Shares before = loop.plan.table.shares;
    // The shift falls at a different point between two refreshes for each seed.
    loop.traffic.record(loop.history, seed);
    loop.traffic.shift();
    loop.advance(kRefreshBatches - seed);
    for (int since = kRefreshBatches - seed; since + stride <= 32; since += stride)
      loop.advance(stride);

    const History later = loop.traffic.history(128);
    const auto time = [&](const Shares& shares) {
      return time_on(later, loop.placement, loop.cluster, shares);
    };
    const double fresh =
        time(fit_shares(Policy::kTempo, loop.placement, loop.cluster, loop.traffic.history(32)));
    stale += time(before) / fresh / kSeeds;
    recovered += time(loop.plan.table.shares) / fresh / kSeeds;
  }
  CAPTURE(tokens_per_rank, stride, stale);
  CHECK(recovered < 1.01);
  // Small batches favour the same whole slots whatever is popular, so they have less to recover.
  if (tokens_per_rank > 1) CHECK(stale > 1.05);
}

TEST_CASE("a shift is found where it happened, and none in steady traffic") {
  const int picks = GENERATE(128, 30'000);
  Traffic traffic(3, 64, picks);
  History history(64);
  traffic.record(history, 50);
  CHECK(since_last_shift(history).size() == kHistoryBatches);
  traffic.shift();
  traffic.record(history, 11);
  CHECK(since_last_shift(history).size() == 11);
}

TEST_CASE("a mix that changes every few batches has no shift") {
  Traffic traffic(3, 64, 30'000);
  History history(64);
  for (int topic = 0; topic < 4; ++topic) {
    traffic.shift();
    traffic.record(history, 8);
  }
  CHECK(since_last_shift(history).size() == kHistoryBatches);
}

TEST_CASE("a plan starts as the baseline and leaves it within a few batches") {
  Loop loop(1, 32);
  loop.history = History(64);
  loop.traffic.record(loop.history, 1);
  loop.plan = refresh_plan(Policy::kTempo, Baseline::kUniform, loop.placement, loop.cluster,
                           loop.history, nullptr);
  CHECK(loop.plan.is_baseline);
  CHECK(loop.plan.baseline_us > 0);
  for (int batch = 0; batch < 7; ++batch) loop.advance(1);
  CHECK(!loop.plan.is_baseline);
  CHECK(loop.plan.expected_us < 0.95 * loop.plan.baseline_us);
}

TEST_CASE("other policies are served as chosen, and their plans show a loss") {
  Loop loop(1, 2048, Policy::kStatic);
  loop.advance();
  CHECK(!loop.plan.is_baseline);
  CHECK(loop.plan.expected_us > 1.1 * loop.plan.baseline_us);
  CHECK(Loop(1, 8, Policy::kUniform).plan.is_baseline);
}

}  // namespace tempod
