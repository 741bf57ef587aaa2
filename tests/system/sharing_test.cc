#include <future>
#include <set>

#include "proto/grpc/channel.h"
#include "proto/tempod.grpc.pb.h"
#include "tests/system/sharing_group.h"

namespace tempod::sharing {

TEST_CASE("ranks with the same tokens pick alike whatever tempod does, and count once") {
  const auto [transport, per_source] = GENERATE(table<int, int>(
      {{TEMPOD_TRANSPORT_SHM, 4}, {TEMPOD_TRANSPORT_GRPC, 2}, {TEMPOD_TRANSPORT_REDUCE, 2}}));
  SharingGroup group(transport, per_source, 2);
  group.daemon.switch_to("static");
  REQUIRE(group.eventually_routes(true));
  REQUIRE(group.eventually_routes(true, 512));
  const Json status = group.status();
  CHECK(status["counts"][1]["logical_count"][3] ==
        status["steps_recorded"].get<int>() * kRanks / per_source);
  CHECK(
      eventually([&] { return group.status()["health"] == "applying" || (group.play(), false); }));

  group.place(0, {1, 0, 2, 0, 0, 3, 0, 4});
  REQUIRE(group.eventually_routes(true));
  REQUIRE(group.daemon.tempoctl({"mode", "off"}).status == 0);
  REQUIRE(group.eventually_routes(false));
  REQUIRE(group.daemon.tempoctl({"mode", "on"}).status == 0);
  REQUIRE(group.eventually_routes(true));
  group.daemon.kill();
  REQUIRE(group.eventually_routes(false));
  REQUIRE(group.eventually_routes(false, 512));
  group.daemon.start("policy = 'static'");
  REQUIRE(group.eventually_routes(true));

  const int per_exchange = transport == TEMPOD_TRANSPORT_REDUCE || per_source == kRanks ? 2 : 1;
  for (const Rank& rank : group.ranks) CHECK(rank.collectives == group.step / 8 * per_exchange);
}

TEST_CASE("ranks that share tables report their step times in both policies' spells") {
  const int transport = GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_REDUCE);
  SharingGroup group(transport, 2, 2);
  group.play();
  const auto control = v1::Control::NewStub(connect_channel(Endpoint{group.daemon.socket}));
  v1::ExperimentRequest request;
  request.set_second("static");
  request.set_spell_ms(200);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + Process::kTimeout);
  const auto spells = control->Experiment(&context, request);
  auto timed = std::async(std::launch::async, [&] {
    std::set<std::string> policies;
    for (v1::Spell spell; policies.size() < 2 && spells->Read(&spell);) {
      if (spell.steps_size() > 0 && spell.steps(0).mean_us() > 0) policies.insert(spell.policy());
    }
    return policies;
  });
  while (timed.wait_for(std::chrono::seconds(0)) != std::future_status::ready) group.play();
  CHECK(timed.get() == std::set<std::string>{"static", "uniform"});
  context.TryCancel();
}

TEST_CASE("a reduction keeps nodes apart, and each rank gets its own node's table") {
  SharingGroup group(TEMPOD_TRANSPORT_REDUCE, 1, 2);
  const auto stays_on_its_node = [&] {
    group.play(4000);
    int number = 0;
    return std::ranges::all_of(group.ranks, [&](const Rank& rank) {
      const int node = number++ / 2;
      return std::ranges::count(rank.slots, node, [](int slot) { return slot / 4; }) > 7200;
    });
  };
  CHECK_FALSE(stays_on_its_node());
  CHECK(eventually(stays_on_its_node));
  const Json status = group.status();
  CHECK(status["connected"].size() == 2);
  CHECK(status["counts"][0]["logical_count"][0] == status["steps_recorded"].get<int>() * 4 * 3996);
}

}  // namespace tempod::sharing
