#include "daemon/solver/place/order.h"

#include <catch2/catch.hpp>

#include <numeric>

#include "daemon/solver/place/place.h"

namespace tempod {
namespace {

constexpr int kExperts = 16;
constexpr Cost kByActive{.b = 10};
const std::vector<double> kEvenLoad(kExperts, 1);

// Each token picks an expert and the one whose id differs by `mask`, so all totals are even.
TokenIds in_pairs(int mask, int seed) {
  Random random{seed};
  TokenIds ids;
  for (int token = 0; token < 512; ++token) {
    const int expert = random.below(kExperts);
    ids.prompts.push_back(expert);
    ids.prompts.push_back(expert ^ mask);
  }
  return ids;
}

Placement in_order(int ranks) {
  std::vector<std::int32_t> experts(kExperts);
  std::iota(experts.begin(), experts.end(), 0);
  return {ranks, kExperts, experts};
}

PlaceGoal goal_of(int ranks, BatchSize size, int groups = 1) {
  return {ranks, kExperts, 2, {size}, groups, kMaxRanks, 1, true};
}

int rank_of(const Placement& placement, int expert) {
  return placement.rank_of(placement.replicas().of(expert).front());
}

TEST_CASE("an order parts the experts that are picked together") {
  const Folds folds{{in_pairs(1, 0), in_pairs(1, 1)}};
  const LayerOrder result =
      order_experts(kEvenLoad, folds, goal_of(4, {1, kByActive}), in_order(4));
  CHECK_FALSE(result.is_kept);
  CHECK(result.judged[0].before_us == Approx(20));
  CHECK(result.judged[0].after_us == Approx(10));
  for (int expert = 0; expert < kExperts; ++expert) {
    CHECK(rank_of(result.order, expert) != rank_of(result.order, expert ^ 1));
  }
}

TEST_CASE("a layer keeps its order where the gain does not hold on other requests") {
  // The present order is perfect for the second fold, and what the first teaches is no help.
  const TokenIds apart = in_pairs(8, 1);
  const Folds folds{{in_pairs(12, 0), apart}};
  const LayerOrder result =
      order_experts(kEvenLoad, folds, goal_of(2, {1, kByActive}), in_order(2));
  CHECK(result.is_kept);
  CHECK(count_moves(result.order, in_order(2)) == 0);
  CHECK(result.judged[0].after_us == result.judged[0].before_us);
}

TEST_CASE("small batches are ordered by decoded tokens, and prefill by prompts") {
  TokenIds ids{.decoded = in_pairs(1, 0).prompts};
  for (int token = 0; token < 256; ++token) ids.prompts.insert(ids.prompts.end(), {0, 2});
  const auto after_us = [&](BatchSize size) {
    return order_experts(kEvenLoad, {{ids, ids}}, goal_of(4, size), in_order(4)).judged[0].after_us;
  };
  CHECK(after_us({1, kByActive}) == Approx(10));
  CHECK(after_us({1024, {.beta = 1}}) == Approx(1024));
}

TEST_CASE("an order moves experts only within their group, and groups only whole") {
  const int ranks = GENERATE(2, 4, 8);
  std::vector<double> load(kExperts, 1);
  load[0] = load[1] = load[4] = load[5] = 6;
  const LayerOrder result =
      order_experts(load, {}, goal_of(ranks, {4096, {.beta = 1}}, 4), in_order(ranks));
  CHECK(keeps_groups_whole(result.order, 4));
  // With one group to a rank there is nothing to choose.
  CHECK(result.is_kept == (ranks == 4));
  CHECK((result.judged[0].after_us < 0.8 * result.judged[0].before_us) == (ranks != 4));
}

TEST_CASE("an order that splits a group is replaced") {
  const Placement split(2, kExperts, {8, 1, 2, 3, 4, 5, 6, 7, 0, 9, 10, 11, 12, 13, 14, 15});
  CHECK_FALSE(keeps_groups_whole(split, 2));
  const LayerOrder result = order_experts(kEvenLoad, {}, goal_of(2, {8, kByActive}, 2), split);
  CHECK(keeps_groups_whole(result.order, 2));
}

TEST_CASE("a placement with replicas parts the other experts that are picked together") {
  PlaceGoal goal = goal_of(4, {1, kByActive});
  goal.slots = 20;
  goal.same_tokens = GENERATE(true, false);
  const TokenIds trace = in_pairs(GENERATE(1, 4), 0);
  const Placement placement = place_experts(kEvenLoad, goal, &trace);
  const int mask = trace.prompts[0] ^ trace.prompts[1];
  const auto is_single = [&](int expert) { return placement.replicas().of(expert).size() == 1; };
  for (int expert = 0; expert < kExperts; ++expert) {
    if (!is_single(expert) || !is_single(expert ^ mask)) continue;
    CHECK(rank_of(placement, expert) != rank_of(placement, expert ^ mask));
  }
}

}  // namespace
}  // namespace tempod
