#include <catch2/catch.hpp>

#include <cmath>

#include "kernels/cpu_route.h"
#include "kernels/layer_record.h"
#include "tests/support/random_layer.h"

namespace tempod {
namespace {

struct Layer {
  Layer(int experts, std::vector<std::int32_t> row)
      : phy2log(std::move(row)),
        replicas(experts, phy2log),
        layout(experts, slots()),
        counts(experts) {
    set_cuts(cuts_of(replicas, uniform_shares(replicas, slots())));
  }

  int slots() const { return static_cast<int>(phy2log.size()); }

  void set_cuts(std::vector<std::uint16_t> new_cuts) {
    cuts = std::move(new_cuts);
    record = make_layer_record(layout, replicas, cuts);
  }

  template <typename Id>
  RouteCall call(const std::vector<Id>& ids, std::vector<Id>& routed, int top_k) {
    return {.ids = {ids.data(), top_k, 1},
            .slots = {routed.data(), top_k, 1},
            .wide = sizeof(Id) == 8,
            .tokens = static_cast<int>(ids.size()) / top_k,
            .top_k = top_k,
            .valid_tokens = nullptr,
            .record = record.data(),
            .layout = layout,
            .step_seed = &step_seed,
            .pass = 3,
            .counts = counts.data()};
  }

  template <typename Id>
  std::vector<Id> route(const std::vector<Id>& ids, int top_k) {
    std::vector<Id> routed(ids.size(), -99);
    route_on_cpu(call(ids, routed, top_k));
    return routed;
  }

  // The rule as the protocol states it, with none of the kernel's packing or search.
  int reference_slot(int expert, int token) const {
    const std::uint32_t entry = LayerView(record.data(), layout).entries[expert];
    const std::uint32_t draw = Draws(step_seed, 3, 1).at(token, entry);
    int replica = 0;
    while (cuts[replicas.first(expert) + replica] <= draw) ++replica;
    return replicas.of(expert)[replica];
  }

  std::vector<std::int32_t> phy2log;
  Replicas replicas;
  LayerLayout layout;
  std::vector<Count> counts;
  std::vector<std::uint16_t> cuts;
  std::vector<Chunk> record;
  std::uint32_t step_seed = 7;
};

}  // namespace

TEMPLATE_TEST_CASE("the twin maps and counts as the reference does", "", std::int32_t,
                   std::int64_t) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const int experts = 1 + static_cast<int>(random() % 300);
    const int top_k = 1 + static_cast<int>(random() % kMaxTopK);
    Layer layer(experts,
                random_phy2log(experts, experts + static_cast<int>(random() % 200), random));
    layer.set_cuts(cuts_of(layer.replicas, random_shares(layer.replicas, layer.slots(), random)));
    const auto ids = random_ids<TestType>(random() % 100 * top_k, experts, random);

    std::vector<TestType> expected = ids;
    std::vector<Count> expected_counts(experts);
    for (int i = 0; i < std::ssize(ids); ++i) {
      if (ids[i] < 0 || ids[i] >= experts) continue;
      expected[i] = layer.reference_slot(static_cast<int>(ids[i]), i / top_k);
      ++expected_counts[ids[i]];
    }
    REQUIRE(layer.route(ids, top_k) == expected);
    REQUIRE(layer.counts == expected_counts);

    std::vector<TestType> in_place = ids;
    RouteCall call = layer.call(in_place, in_place, top_k);
    const auto valid = static_cast<std::int32_t>(random() % 100);
    call.valid_tokens = &valid;
    round % 2 == 0 ? route_portably(call) : route_on_cpu(call);
    for (int i = 0; i < std::min<int>(valid * top_k, ids.size()); ++i) {
      if (ids[i] >= 0 && ids[i] < experts) ++expected_counts[ids[i]];
    }
    REQUIRE(in_place == expected);
    REQUIRE(layer.counts == expected_counts);
  }
}

TEST_CASE("no bits in a table can route a token to another expert") {
  std::mt19937 random(2);
  int wrong = 0;
  for (int round = 0; round < 300; ++round) {
    Layer layer(20, random_phy2log(20, 90, random));
    std::vector<std::uint16_t> garbage(90);
    for (auto& cut : garbage) cut = round % 3 == 0 ? 0 : static_cast<std::uint16_t>(random());
    layer.set_cuts(garbage);
    std::vector<std::int32_t> ids(400);
    for (auto& id : ids) id = static_cast<int>(random() % 20);
    const auto routed = layer.route(ids, 4);
    for (std::size_t i = 0; i < ids.size(); ++i) wrong += layer.phy2log.at(routed[i]) != ids[i];
  }
  CHECK(wrong == 0);
}

TEST_CASE("picks follow the shares at every top-k position and replica count") {
  constexpr int kTokens = 20'000;
  constexpr int kTopK = 8;
  std::mt19937 random(3);
  for (const int copies : {2, 3, 4, 5, 8, 16, 31}) {
    Layer layer(1, std::vector<std::int32_t>(copies, 0));
    const Shares shares = random_shares(layer.replicas, copies, random);
    layer.set_cuts(cuts_of(layer.replicas, shares));
    const auto routed = layer.route(std::vector<std::int32_t>(kTokens * kTopK, 0), kTopK);
    std::vector<int> seen(kTopK * copies);
    for (int i = 0; i < kTokens * kTopK; ++i) ++seen[i % kTopK * copies + routed[i]];
    for (int i = 0; i < kTopK * copies; ++i) {
      const double share = shares[i % copies];
      // A share of 0 allows no stray token at all: one would activate the replica.
      REQUIRE(std::abs(seen[i] - kTokens * share) <=
              5 * std::sqrt(kTokens * share * (1 - share)) + 1e-6);
    }
  }
}

TEST_CASE("a token's draw is independent across ranks, steps, layers and experts") {
  constexpr int kSamples = 20'000;
  const auto coin = [](std::uint64_t step, int rank, int pass, int expert = 0) {
    return Draws(seed_of_step(step, rank), pass, 8).at(0, 2 << 16 | 2 * expert) < kWholeShare / 2;
  };
  std::array<int, 5> agree{};
  for (std::uint64_t step = 0; step < kSamples; ++step) {
    agree[0] += coin(step, 0, 0) == coin(step, 1, 0);
    agree[1] += coin(step, 0, 0) == coin(step + 1, 0, 0);
    agree[2] += coin(step, 0, 0) == coin(step, 0, 1);
    agree[3] += coin(step, 0, 0) == coin(step + (1ULL << 32), 0, 0);
    agree[4] += coin(step, 0, 0) == coin(step, 0, 0, 1);
  }
  for (const int count : agree) CHECK(count == Approx(kSamples / 2.0).margin(350));
}

TEST_CASE("the order within a token's top-k does not change a pick") {
  std::mt19937 random(7);
  Layer layer(12, random_phy2log(12, 40, random));
  const int top_k = GENERATE(2, 6, 7, 10);
  auto ids = random_ids<std::int32_t>(100 * top_k, 12, random);
  auto expected = layer.route(ids, top_k);
  for (std::size_t row = 0; row < ids.size(); row += top_k) {
    for (auto* matrix : {&ids, &expected})
      std::ranges::reverse(std::span(*matrix).subspan(row, top_k));
  }
  CHECK(layer.route(ids, top_k) == expected);
}

TEST_CASE("a position's token is exact up to the largest batch") {
  int wrong = 0;
  for (std::uint32_t top_k = 1; top_k <= kMaxTopK; ++top_k) {
    for (const std::uint32_t token : {0, 1, 1000, kMaxTokensPerRank - 1}) {
      for (std::uint32_t k = 0; k < top_k; ++k) {
        wrong += Draws(0, 0, top_k).token_at(token * top_k + k) != token;
      }
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("strides and routing in place do not change a pick") {
  std::mt19937 random(4);
  Layer layer(12, random_phy2log(12, 30, random));
  const auto ids = random_ids<std::int64_t>(50 * 3, 12, random);
  const auto expected = layer.route(ids, 3);

  std::vector<std::int64_t> in_place = ids;
  route_on_cpu(layer.call(in_place, in_place, 3));
  CHECK(in_place == expected);

  std::vector<std::int64_t> transposed(ids.size()), padded(50 * 7, -99), expected_padded = padded;
  for (int i = 0; i < 150; ++i) {
    transposed[i % 3 * 50 + i / 3] = ids[i];
    expected_padded[i / 3 * 7 + i % 3 * 2] = expected[i];
  }
  RouteCall call = layer.call(transposed, padded, 3);
  call.ids = {transposed.data(), 1, 50};
  call.slots = {padded.data(), 7, 2};
  route_on_cpu(call);
  CHECK(padded == expected_padded);
}

TEST_CASE("padding rows are mapped but not counted") {
  Layer layer(2, {1, 0});
  const std::vector<std::int32_t> ids{0, 1, 0, 0, 1, 1};
  std::vector<std::int32_t> routed(6);
  const auto [valid, counts] = GENERATE(table<std::int32_t, std::vector<Count>>(
      {{-1, {0, 0}}, {0, {0, 0}}, {2, {3, 1}}, {1000, {3, 3}}}));
  RouteCall call = layer.call(ids, routed, 2);
  call.valid_tokens = &valid;
  route_on_cpu(call);
  CHECK(routed == std::vector{1, 0, 1, 1, 0, 0});
  CHECK(layer.counts == counts);

  call.mask_padding = true;
  route_on_cpu(call);
  std::vector masked{1, 0, 1, 1, 0, 0};
  std::fill(masked.begin() + 2 * std::clamp(valid, 0, 3), masked.end(), -1);
  CHECK(routed == masked);
}

TEST_CASE("an engine's own counters get each valid routed id's slot, while they are on") {
  std::mt19937 random(6);
  Layer layer(12, random_phy2log(12, 30, random));
  const auto ids = random_ids<std::int32_t>(50 * 3, 12, random);
  std::vector<std::int32_t> routed(ids.size());
  std::vector<Count> by_slot(30), expected(30);
  const std::int32_t valid = 40;
  const std::uint8_t on = GENERATE(0, 1);
  RouteCall call = layer.call(ids, routed, 3);
  call.valid_tokens = &valid;
  call.slot_counts = by_slot.data();
  call.slot_counts_on = &on;
  route_on_cpu(call);
  for (int i = 0; i < valid * 3; ++i) {
    if (ids[i] >= 0 && ids[i] < 12) expected[routed[i]] += on;
  }
  CHECK(by_slot == expected);
}

TEST_CASE("a counter that wraps round disturbs neither the picks nor its neighbour") {
  Layer layer(2, {1, 0});
  layer.counts = {0xfffffffe, 7};
  CHECK(layer.route(std::vector<std::int32_t>(21, 0), 1) == std::vector<std::int32_t>(21, 1));
  CHECK(layer.counts == std::vector<Count>{19, 7});
}

TEST_CASE("a wide id is not mistaken for its low half") {
  Layer layer(2, {1, 0});
  std::vector<std::int64_t> ids;
  for (int token = 0; token < 9; ++token) ids.insert(ids.end(), {(1LL << 32) + 1, -(1LL << 32)});
  CHECK(layer.route(ids, 2) == ids);
  CHECK(layer.counts == std::vector<Count>{0, 0});
}

}  // namespace tempod
