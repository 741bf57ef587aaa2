// Ranks that share tables and counts by collectives. Here they are threads, behind the C ABI.
#include <catch2/catch.hpp>
#include <tempod.h>

#include <barrier>
#include <cstring>
#include <future>
#include <list>
#include <set>

#include "proto/grpc/channel.h"
#include "proto/tempod.grpc.pb.h"
#include "tests/support/eventually.h"
#include "tests/support/id_batch.h"
#include "tests/support/random_layer.h"
#include "tests/system/daemon.h"

namespace tempod {
namespace {

using Row = std::vector<std::int32_t>;
constexpr int kRanks = 4, kLayers = 2, kExperts = 5, kSlots = 8;
const Row kSpread{0, 1, 0, 2, 0, 3, 0, 4};  // expert 0 is on every rank

struct Communicator {
  explicit Communicator(int size) : barrier(size), buffers(size) {}
  std::barrier<> barrier;
  std::vector<void*> buffers;
};

struct Rank {
  Rank(Communicator& peers, int place) : peers(peers), place(place) {}

  static int broadcast(void* context, void* buffer, std::size_t bytes, void*) {
    Rank& rank = *static_cast<Rank*>(context);
    rank.meet(buffer, [&] {
      if (rank.place > 0) std::memcpy(buffer, rank.peers.buffers[0], bytes);
    });
    return 0;
  }
  static int reduce(void* context, std::int32_t* buffer, std::size_t count, void*) {
    Rank& rank = *static_cast<Rank*>(context);
    rank.meet(buffer, [&] {
      for (std::size_t peer = 1; rank.place == 0 && peer < rank.peers.buffers.size(); ++peer) {
        const auto* theirs = static_cast<std::int32_t*>(rank.peers.buffers[peer]);
        std::transform(buffer, buffer + count, theirs, buffer, std::plus());
      }
    });
    return 0;
  }
  void meet(void* buffer, const std::function<void()>& work) {
    ++collectives;
    peers.buffers[place] = buffer;
    peers.barrier.arrive_and_wait();
    work();
    peers.barrier.arrive_and_wait();
  }
  ~Rank() { tempod_close(client); }

  Communicator& peers;
  int place;
  tempod_client* client = nullptr;
  int collectives = 0;
  int failures = 0;
  Row slots;  // [layers][tokens], of the latest step
};

struct Group {
  Group(int transport, int ranks_per_source, int ranks_per_node) : per_source(ranks_per_source) {
    const int size = transport == TEMPOD_TRANSPORT_REDUCE ? kRanks : ranks_per_source;
    for (int number = 0; number < kRanks; ++number) {
      if (number % size == 0) communicators.emplace_back(size);
      Rank& rank = ranks.emplace_back(communicators.back(), number % size);
      const tempod_collectives calls{sizeof calls, &rank, Rank::broadcast, Rank::reduce};
      tempod_config config{};
      config.size = sizeof config;
      config.socket = daemon.socket.c_str();
      config.launch = "1";
      config.rank = number;
      config.ranks = kRanks;
      config.ranks_per_node = ranks_per_node;
      config.layers = kLayers;
      config.experts = kExperts;
      config.slots = kSlots;
      config.transport = transport;
      config.ranks_per_source = ranks_per_source;
      config.collectives = &calls;
      REQUIRE(tempod_open(&config, &rank.client) == TEMPOD_OK);
    }
    for (int layer = 0; layer < kLayers; ++layer) place(layer, kSpread);
    REQUIRE(
        eventually([&] { return !status().is_null() && status()["ranks_connected"] == kRanks; }));
  }

  void place(int layer, const Row& row) {
    phy2log[layer] = row;
    for (Rank& rank : ranks) {
      REQUIRE(tempod_set_placement(rank.client, layer, row.data(), kSlots, nullptr) == TEMPOD_OK);
    }
  }

  // Plays one exchange's steps. Each source has `tokens`, nearly all for expert 0.
  void play(int tokens = 64) {
    Row ids(kLayers * tokens, 0);
    for (int i = 0; i < kLayers * kExperts; ++i)
      ids[i / kExperts * tokens + i % kExperts] = i % kExperts;
    for (int end = step + 8; step < end; ++step) {
      std::vector<std::jthread> threads;
      for (Rank& rank : ranks) threads.emplace_back([&] { route(rank, ids, tokens); });
      threads.clear();
      int number = 0;
      const Row* source = nullptr;
      for (const Rank& rank : ranks) {
        if (number++ % per_source == 0) source = &rank.slots;
        Row reached(ids.size());
        for (int i = 0; i < std::ssize(ids); ++i)
          reached[i] = phy2log[i / tokens].at(rank.slots[i]);
        REQUIRE((rank.failures == 0 && reached == ids && rank.slots == *source));
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));  // lets the link empty its ring
  }

  void route(Rank& rank, const Row& ids, int tokens) const {
    rank.slots = ids;
    rank.failures += tempod_begin_step(rank.client, step, kRanks / per_source * tokens, nullptr);
    for (int layer = 0; layer < kLayers; ++layer) {
      const tempod_batch batch = batch_of(std::span(rank.slots).subspan(layer * tokens, tokens));
      rank.failures += tempod_route(rank.client, layer, &batch, nullptr);
    }
    rank.failures += tempod_end_step(rank.client, nullptr);
  }

  // Whether expert 0 comes to go, in layer 0 of the last rank, to its lowest slot alone or not.
  bool comes_to(bool only_lowest, int tokens = 64) {
    return eventually([&] {
      play(tokens);
      const auto lowest = std::ranges::find(phy2log[0], 0) - phy2log[0].begin();
      const auto slots = std::span(ranks.back().slots).first(tokens);
      return (std::ranges::count(slots, lowest) == tokens - kExperts + 1) == only_lowest;
    });
  }

  Json status() const { return daemon.group("default", "1"); }

  Daemon daemon;
  int per_source;
  std::list<Communicator> communicators;
  std::list<Rank> ranks;
  std::array<Row, kLayers> phy2log;
  int step = 0;
};

}  // namespace

TEST_CASE("ranks with the same tokens pick alike whatever tempod does, and count once") {
  const auto [transport, per_source] = GENERATE(table<int, int>(
      {{TEMPOD_TRANSPORT_SHM, 4}, {TEMPOD_TRANSPORT_GRPC, 2}, {TEMPOD_TRANSPORT_REDUCE, 2}}));
  Group group(transport, per_source, 2);
  group.daemon.switch_to("static");
  REQUIRE(group.comes_to(true));
  REQUIRE(group.comes_to(true, 512));
  const Json status = group.status();
  CHECK(status["counts"][1]["logical_count"][3] ==
        status["steps_recorded"].get<int>() * kRanks / per_source);
  CHECK(
      eventually([&] { return group.status()["health"] == "applying" || (group.play(), false); }));

  group.place(0, {1, 0, 2, 0, 0, 3, 0, 4});
  REQUIRE(group.comes_to(true));
  REQUIRE(group.daemon.tempoctl({"mode", "off"}).status == 0);
  REQUIRE(group.comes_to(false));
  REQUIRE(group.daemon.tempoctl({"mode", "on"}).status == 0);
  REQUIRE(group.comes_to(true));
  group.daemon.kill();
  REQUIRE(group.comes_to(false));
  REQUIRE(group.comes_to(false, 512));
  group.daemon.start("policy = 'static'");
  REQUIRE(group.comes_to(true));

  const int per_exchange = transport == TEMPOD_TRANSPORT_REDUCE ? 2 : 1;
  for (const Rank& rank : group.ranks) CHECK(rank.collectives == group.step / 8 * per_exchange);
}

TEST_CASE("ranks that share tables report their step times in both policies' spells") {
  const int transport = GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_REDUCE);
  Group group(transport, 2, 2);
  group.play();
  const auto control = v1::Control::NewStub(connect_channel(Endpoint{group.daemon.socket}));
  v1::ExperimentRequest request;
  request.set_second("static");
  request.set_spell_ms(200);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + Process::kPatience);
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
  Group group(TEMPOD_TRANSPORT_REDUCE, 1, 2);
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

}  // namespace tempod
