#include "daemon/solver/forecast/node_split.h"

#include "daemon/solver/forecast/node_mix.h"
#include "tests/unit/forecast/table_checks.h"

namespace tempod {
namespace {

const Cluster kTwoRanksANode{.cost = {.beta = 0.1}, .ranks_per_node = 2};

// `batches` are [nodes][experts], and are recorded over and over.
History repeated(int experts, const std::vector<std::vector<Count>>& batches) {
  History history(experts, batches[0].size() / experts);
  for (int i = 0; i < 64; ++i) history.record(batches[i % batches.size()]);
  return history;
}

}  // namespace

TEST_CASE("a node's tokens fill its own replicas before they cross") {
  const Placement placement(6, 1, {0, 0, 0, -1, -1, -1});
  const Shares shares{0.1, 0.3, 0.6, 0, 0, 0};
  const auto by_node =
      split_by_node(placement, kTwoRanksANode, repeated(1, {{5000, 3000, 2000}}), shares);
  REQUIRE(by_node.size() == 3);
  CHECK_THAT(by_node[0], Catch::Approx(Shares{0.2, 0.6, 0.2, 0, 0, 0}).margin(1e-5));
  CHECK_THAT(by_node[1], Catch::Approx(Shares{0, 0, 1, 0, 0, 0}).margin(1e-5));
  CHECK_THAT(by_node[2], Catch::Approx(Shares{0, 0, 1, 0, 0, 0}).margin(1e-5));
}

TEST_CASE("there is no split on one node, or when no expert is served on two") {
  const Placement placement(4, 2, {0, 0, 1, 1});
  const Shares shares{0.5, 0.5, 0.5, 0.5};
  CHECK(split_by_node(placement, kTwoRanksANode, repeated(2, {{9, 9, 9, 9}}), shares).empty());
  CHECK(split_by_node(placement, {kDefaultCost}, repeated(2, {{9, 9}}), shares).empty());
}

TEST_CASE("tokens do not stay local when the nodes take turns to be busy") {
  const Placement placement(4, 1, {0, -1, 0, -1});
  const Shares shares{0.5, 0, 0.5, 0};
  const auto local_share = [&](const std::vector<std::vector<Count>>& batches) {
    return split_by_node(placement, kTwoRanksANode, repeated(1, batches), shares)[0][0];
  };
  CHECK(local_share({{5040, 4960}, {4960, 5040}}) > 0.99);
  // A rank would swing from 1,000 to 9,000 tokens; this keeps it within 1% of 5,000.
  CHECK(local_share({{9000, 1000}, {1000, 9000}}) < 0.506);
}

TEST_CASE("a plan's split keeps every slot's load, stays put, and follows a change of sources") {
  const Cluster cluster{.cost = kDefaultCost, .ranks_per_node = 4};
  Traffic traffic(GENERATE(1, 2, 3), 64, 60'000);
  const Placement placement = traffic.placement(16, 96);
  History history(64, 4);
  Plan plan;
  const auto changes_in = [&](int refreshes, const std::vector<double>& parts) {
    int changes = 0;
    for (int refresh = 0; refresh < refreshes; ++refresh) {
      traffic.record(history, kRefreshBatches, parts);
      const Plan before = plan;
      plan = refresh_plan(Policy::kTempo, Baseline::kUniform, placement, cluster, history,
                          history.size() > kRefreshBatches ? &before : nullptr);
      changes += plan.table != before.table;
    }
    return changes;
  };
  for (const std::vector<double>& parts :
       {std::vector{0.25, 0.25, 0.25, 0.25}, {0.6, 0.3, 0.1, 0}}) {
    changes_in(30, parts);
    CHECK(changes_in(20, parts) <= 1);
    REQUIRE(plan.table.by_node.size() == 4);
    double local = 0;
    double local_unsplit = 0;
    for (int slot = 0; slot < placement.slots(); ++slot) {
      double share = 0;
      for (int node = 0; node < 4; ++node) share += parts[node] * plan.table.by_node[node][slot];
      CHECK(share == Approx(plan.table.shares[slot]).margin(0.02));
      if (plan.table.shares[slot] == 1) continue;
      const int home = cluster.node_of(placement.rank_of(slot));
      local += parts[home] * plan.table.by_node[home][slot];
      local_unsplit += parts[home] * plan.table.shares[slot];
    }
    CHECK(local > 1.2 * local_unsplit);
  }

  NodeMix mix(placement, cluster, history);
  const auto by_node = split_by_node(placement, cluster, history, plan.table.shares);
  for (int slot = 0; slot < placement.slots(); ++slot) {
    const auto sent = mix.of(placement.phy2log()[slot]);
    double share = 0;
    for (int node = 0; node < 4; ++node) share += sent[node] * by_node[node][slot];
    CHECK(share == Approx(plan.table.shares[slot]).margin(1e-9));
  }
}

TEST_CASE("a split of the baseline's shares is kept while the baseline wins its trials") {
  // With one slot a rank and large batches, nothing beats the uniform split.
  Traffic traffic(1, 4, 40'000);
  const Placement placement(8, 4, {0, 1, 2, 3, 0, 1, 2, 3});
  const std::vector parts(4, 0.25);
  History history(4, 4);
  Plan plan;
  int changes = 0;
  for (int refresh = 0; refresh < 24; ++refresh) {
    traffic.record(history, kRefreshBatches, parts);
    const Plan before = plan;
    plan = refresh_plan(Policy::kTempo, Baseline::kUniform, placement, kTwoRanksANode, history,
                        refresh > 0 ? &before : nullptr);
    REQUIRE(plan.is_baseline);
    REQUIRE(plan.must_be_sent());
    changes += refresh >= 4 && plan.table != before.table;
  }
  CHECK(changes <= 4);
}

TEST_CASE("the nearest rule's effect is the mean of each rank's own shares") {
  // The last node has one rank, and rank 0 holds expert 0 twice.
  const Placement placement(5, 4, {0, 0, 0, 1, 2, 1, 3, 2, 1, -1});
  const std::array<double, 3> parts{0.5, 0.1, 0.4};
  const History history = repeated(4, {{50, 500, 5, 50, 10, 100, 1, 10, 40, 400, 4, 40}});
  const Plan plan = refresh_plan(Policy::kNearest, Baseline::kUniform, placement, kTwoRanksANode,
                                 history, nullptr);
  REQUIRE(plan.table.nearest);
  Shares expected(placement.slots());
  for (int rank = 0; rank < 5; ++rank) {
    const Shares own = plan.table.for_rank(placement, kTwoRanksANode, rank);
    const double part = rank == 4 ? parts[2] : parts[rank / 2] / 2;
    for (int slot = 0; slot < placement.slots(); ++slot) expected[slot] += part * own[slot];
  }
  CHECK_THAT(plan.table.shares, Catch::Approx(expected).margin(1e-6));
  CHECK(plan.table == Table{.shares = {}, .nearest = true});
}

}  // namespace tempod
