#include <future>
#include <random>

#include "tests/system/sharing_group.h"

namespace tempod::sharing {
namespace {

using Catch::Contains;

// Expert 0 is everywhere, and each other expert on one rank. A batch has expert 0 and three of the
// others, so only a search can tell which rank is free.
struct SameTokens : SharingGroup {
  enum class Stray { kNothing, kId, kWeight };

  explicit SameTokens(int transport = TEMPOD_TRANSPORT_SHM, const Adjust& adjust = {})
      : SharingGroup(transport, kRanks, kRanks, adjust) {}

  // Plays an exchange's steps. Returns in how many each rank got one expert in every layer.
  int play_by_chance(Stray stray = Stray::kNothing) {
    int even = 0;
    for (const int end = step + 8; step < end; ++step) {
      Row ids{1, 2, 3, 4};
      ids[random() % 4] = 0;
      std::vector<std::jthread> threads;
      for (Rank& rank : ranks) {
        threads.emplace_back([&] { route_token(rank, ids, rank.place == 2 ? stray : Stray{}); });
      }
      threads.clear();
      const Row& slots = ranks.front().slots;
      for (const Rank& rank : ranks) {
        REQUIRE(rank.failures == 0);
        REQUIRE((rank.slots == slots || stray == Stray::kId));
      }
      unsigned reached = 0;
      for (int i = 0; i < kLayers * 4; ++i) {
        REQUIRE(phy2log[i / 4].at(slots[i]) == ids[i % 4]);
        reached |= 1U << (i / 4 * kRanks + slots[i] / 2);
      }
      even += std::popcount(reached) == kLayers * kRanks;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // lets the link empty its ring
    return even;
  }

  void route_token(Rank& rank, Row ids, Stray stray) const {
    if (stray == Stray::kId) ids[0] = ids[1];
    const std::array<float, 4> weights{1, 2, 3, stray == Stray::kWeight ? 4.000001F : 4};
    rank.slots.clear();
    rank.failures += tempod_begin_step(rank.client, step, 1, nullptr);
    for (int layer = 0; layer < kLayers; ++layer) {
      Row routed = ids;
      tempod_batch batch = batch_of(routed, 4);
      batch.weights = weights.data();
      batch.weight_bytes = sizeof weights[0];
      rank.failures += tempod_route(rank.client, layer, &batch, nullptr);
      rank.slots.insert(rank.slots.end(), routed.begin(), routed.end());
    }
    rank.failures += tempod_end_step(rank.client, nullptr);
  }

  bool comes_to_search(bool searching = true) {
    return eventually([&] {
      const int even = play_by_chance();
      return stats(ranks.front()).layers_searched == (searching ? kLayers : 0) &&
             (even == 8) == searching;
    });
  }

  static tempod_stats stats(const Rank& rank) {
    tempod_stats stats{};
    stats.size = sizeof stats;
    REQUIRE(tempod_get_stats(rank.client, &stats) == TEMPOD_OK);
    return stats;
  }
  bool all_say(int state) const {
    return std::ranges::all_of(ranks,
                               [&](const Rank& rank) { return stats(rank).same_step == state; });
  }
  bool shows(const std::string& state) const {
    return eventually([&] { return status()["same_step"]["state"] == state; });
  }
  std::string output_of(const std::vector<std::string>& command) const {
    return daemon.tempoctl(command).output;
  }

  std::mt19937 random{1};
};

}  // namespace

TEST_CASE(
    "ranks with the same tokens search by default, through switches, a rebalance and a kill") {
  SameTokens group(
      GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_GRPC, TEMPOD_TRANSPORT_REDUCE));
  group.play_by_chance();
  CHECK(group.all_say(TEMPOD_SAME_STEP_PROBATION));
  CHECK(group.shows("probation"));
  CHECK_THAT(group.output_of({"doctor"}), Contains("32 of its steps"));
  REQUIRE(group.comes_to_search());
  CHECK(group.all_say(TEMPOD_SAME_STEP_PASSED));
  CHECK(group.shows("active"));
  CHECK(group.status()["policy"] == "same-step");
  CHECK(eventually([&] {  // once the steps of probation have faded from the record
    group.play_by_chance();
    return group.status()["modelled_gain"] > 0.15;
  }));
  CHECK_THAT(group.output_of({"status"}), Contains("splits the batch in hand in 2 of 2 layers"));
  CHECK_THAT(group.output_of({"top", "--once"}), Contains("Same-step, active"));

  for (const std::vector<std::string>& away :
       {std::vector<std::string>{"policy", "tempo"}, {"mode", "shadow"}, {"mode", "off"}}) {
    REQUIRE(group.daemon.tempoctl(away).status == 0);
    REQUIRE(group.comes_to_search(false));
    CHECK(group.shows("unused"));
    REQUIRE(group.daemon.tempoctl({away[0], "default"}).status == 0);
    REQUIRE(group.comes_to_search());
  }
  group.place(0, {4, 0, 3, 0, 0, 2, 0, 1});
  REQUIRE(group.comes_to_search());
  group.daemon.kill();
  REQUIRE(group.comes_to_search(false));
  group.daemon.start();
  REQUIRE(group.comes_to_search());
  for (const Rank& rank : group.ranks) CHECK(rank.collectives == group.step / 8 * 2);
}

TEST_CASE("one rank's stray id latches all ranks at the next exchange, and no restart undoes it") {
  SameTokens group(GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_REDUCE));
  REQUIRE(group.comes_to_search());
  group.play_by_chance(SameTokens::Stray::kWeight);  // these count only on probation
  group.play_by_chance(SameTokens::Stray::kId);
  CHECK(group.all_say(TEMPOD_SAME_STEP_PASSED));
  CHECK(group.play_by_chance() < 8);
  CHECK(group.all_say(TEMPOD_SAME_STEP_LATCHED));
  CHECK(group.shows("latched"));
  CHECK_THAT(group.output_of({"doctor"}), Contains("this launch keeps tables"));
  CHECK_THAT(group.daemon.tempoctl({"experiment", "tempo", "same-step"}).errors,
             Contains("cannot use same-step"));
  group.daemon.kill();
  group.daemon.start();
  for (int exchange = 0; exchange < 8; ++exchange) group.play_by_chance();
  CHECK(group.shows("latched"));
  CHECK(group.all_say(TEMPOD_SAME_STEP_LATCHED));
}

TEST_CASE("weights that differ on probation hold a group back before any id does") {
  SameTokens group;
  group.play_by_chance(SameTokens::Stray::kWeight);
  group.play_by_chance();
  CHECK(group.all_say(TEMPOD_SAME_STEP_LATCHED));
}

TEST_CASE("a group keeps tables, and says why, if its engine asks or gives no reduce") {
  const bool asks = GENERATE(true, false);
  SameTokens group(TEMPOD_TRANSPORT_SHM, [asks](tempod_config& config, tempod_collectives& calls) {
    if (asks) config.tables_only = "its kernels are tuned apart";
    if (!asks) calls.reduce = nullptr;
  });
  group.play_by_chance();
  CHECK(group.all_say(TEMPOD_SAME_STEP_NEVER));
  CHECK(group.ranks.front().collectives == 1);
  CHECK(group.status()["policy"] == "tempo");
  CHECK(group.shows("unavailable"));
  CHECK_THAT(group.output_of({"doctor"}), Contains(asks ? "tuned apart" : "no reduce"));
  CHECK(Json::parse(group.output_of({"policy", "--json"}))["groups"]["default"] == "tempo");
}

TEST_CASE("a size class keeps tables where a search would save less than its own time") {
  SameTokens group;
  group.daemon.kill();
  group.daemon.start("cost = { a = 0, b = 0.2, c = 0, beta = 0.001 }");
  CHECK(eventually([&] {
    group.play_by_chance();
    const Json status = group.status();
    return !status.is_null() && status["steps_recorded"] > 64 &&
           status["same_step"]["state"] == "unprofitable";
  }));
  CHECK(SameTokens::stats(group.ranks.front()).layers_searched == 0);
}

TEST_CASE("an experiment tries same-step by default where the group can use it") {
  SameTokens group;
  REQUIRE(group.comes_to_search());
  auto report = std::async(std::launch::async, [&] {
    return group.output_of({"experiment", "tempo", "--seconds", "2", "--spell-ms", "50", "--json"});
  });
  std::array<int, kLayers + 1> exchanges_by_layers_searched{};
  while (report.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    group.play_by_chance();
    ++exchanges_by_layers_searched.at(SameTokens::stats(group.ranks.front()).layers_searched);
  }
  CHECK_THAT(report.get(), Contains("same-step"));
  CHECK(exchanges_by_layers_searched.front() > 0);
  CHECK(exchanges_by_layers_searched.back() > 0);
  CHECK(group.comes_to_search());
}

}  // namespace tempod::sharing
