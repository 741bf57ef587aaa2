#include <catch2/catch.hpp>

#include <set>

#include "proto/rules/cuts.h"
#include "proto/rules/size_class.h"
#include "tests/support/fake_daemon.h"
#include "tests/support/id_batch.h"
#include "tests/unit/client/queued_backend.h"

namespace tempod {
namespace {

using Slots = std::set<std::int32_t>;
using Row = std::vector<std::int32_t>;

constexpr GroupShape kShape{
    .ranks = 2, .ranks_per_node = 2, .layers = 2, .experts = 2, .slots = 4, .micro_batches = 2};
constexpr std::uint64_t kSmall = 4;
constexpr std::uint64_t kLarge = 4096;
const Row kBefore{0, 1, 0, 0};
const Row kAfter{1, 0, 0, 0};

// Sends all of expert 0's tokens to one of its three replicas.
TableRow all_to(int replica, const Row& phy2log, int layer = 0, std::uint64_t tokens = kSmall) {
  std::vector<std::uint16_t> cuts(4, kWholeShare);
  std::fill_n(cuts.begin(), replica, 0);
  return {size_class_of(tokens, kShape.ranks), layer, epoch_of(phy2log), cuts};
}

struct Rank {
  explicit Rank(std::unique_ptr<Backend> backend = make_cpu_backend(), GroupShape shape = kShape)
      : daemon(shape), client(daemon.open_client(std::move(backend))) {
    for (const int layer : {0, 1}) client->set_placement(layer, kBefore, nullptr);
  }

  void play(Row& ids, int layer, std::uint64_t tokens) {
    client->begin_step(step++, tokens, nullptr);
    client->route(layer, batch_of(ids), nullptr);
    client->end_step(nullptr);
  }

  // Where a step sends many tokens of expert 0.
  Slots slots_used(int layer = 0, std::uint64_t tokens = kSmall) {
    Row ids(200, 0);
    play(ids, layer, tokens);
    return {ids.begin(), ids.end()};
  }

  FakeDaemon daemon;
  std::unique_ptr<Client> client;
  std::uint64_t step = 0;
};

}  // namespace

TEST_CASE_METHOD(Rank, "a table applies to its own layer and size class alone") {
  CHECK(slots_used() == Slots{0, 2, 3});
  daemon.plant(*client, {all_to(1, kBefore), all_to(2, kBefore, 0, kLarge)});
  CHECK(slots_used() == Slots{2});
  CHECK(client->link().acknowledged() == Ack{2, 1});
  CHECK(slots_used(0, kLarge) == Slots{3});
  CHECK(slots_used(0, 64) == Slots{0, 2, 3});
  CHECK(slots_used(1) == Slots{0, 2, 3});
}

TEST_CASE_METHOD(Rank, "a rebalance retires that layer's table at once, even within a step") {
  daemon.plant(*client, {all_to(0, kBefore), all_to(0, kBefore, 1)});
  Row ids(200, 0);
  client->begin_step(0, kSmall, nullptr);
  client->set_placement(0, kAfter, nullptr);
  client->set_placement(1, kBefore, nullptr);
  client->route(0, batch_of(ids), nullptr);
  CHECK(Slots(ids.begin(), ids.end()) == Slots{1, 2, 3});
  CHECK(slots_used() == Slots{1, 2, 3});
  CHECK(slots_used(1) == Slots{0});
  daemon.plant(*client, {all_to(0, kAfter)});
  CHECK(slots_used() == Slots{1});
}

TEST_CASE_METHOD(Rank, "a table that comes before its placement waits for it") {
  daemon.plant(*client, {all_to(2, kAfter)});
  CHECK(slots_used() == Slots{0, 2, 3});
  client->set_placement(0, kAfter, nullptr);
  CHECK(eventually([&] { return slots_used() == Slots{3}; }));
}

TEST_CASE_METHOD(Rank, "an invalid or withdrawn table gives the baseline") {
  daemon.plant(*client, {all_to(1, kBefore)});
  REQUIRE(slots_used() == Slots{2});
  TableRow row = all_to(1, kBefore);
  SECTION("withdrawn") { row.epoch = 0; }
  SECTION("too short") { row.cuts.pop_back(); }
  SECTION("shares that do not add up") { row.cuts = {0, 100, 200, kWholeShare}; }
  SECTION("a negative share") { row.cuts = {9000, 100, kWholeShare, kWholeShare}; }
  daemon.plant(*client, {row});
  CHECK(slots_used() == Slots{0, 2, 3});
}

TEST_CASE_METHOD(Rank, "a row for no layer ends the connection, and the client starts afresh") {
  daemon.plant(*client, {all_to(1, kBefore)});
  daemon.send({9, 1000, {all_to(1, kBefore, 2)}});
  REQUIRE(eventually([&] { return !client->link().state().connected; }));
  CHECK_THAT(client->link().state().error, Catch::Contains("layer is 2"));
  CHECK(slots_used() == Slots{0, 2, 3});
  daemon.plant(*client, {all_to(2, kBefore)});
  CHECK(slots_used() == Slots{3});
}

TEST_CASE_METHOD(Rank, "tables end with their lease and return with the next") {
  daemon.plant(*client, {all_to(1, kBefore)});
  REQUIRE(slots_used() == Slots{2});
  daemon.plant(*client, {}, 20);
  CHECK(eventually([&] { return slots_used() == Slots{0, 2, 3}; }));
  CHECK(eventually([&] { return client->link().acknowledged() == Ack{0, 0, 1}; }));
  daemon.plant(*client, {});
  CHECK(slots_used() == Slots{2});
}

TEST_CASE_METHOD(Rank, "a fallback is a loss of tables that tempod did not ask for") {
  daemon.plant(*client, {all_to(1, kBefore)});
  TableRow row = all_to(1, kBefore);
  std::uint64_t fallbacks = 1;
  SECTION("an invalid row") {
    row.cuts.pop_back();
    daemon.plant(*client, {row});
  }
  SECTION("a lost connection") {
    daemon.die();
    REQUIRE(eventually([&] { return !client->link().state().connected; }));
  }
  SECTION("a withdrawn row, and then no lease") {
    row.epoch = fallbacks = 0;
    daemon.plant(*client, {row});
    daemon.plant(*client, {}, 0);
    daemon.plant(*client, {});
  }
  SECTION("a rebalance") {
    fallbacks = 0;
    client->set_placement(0, kAfter, nullptr);
    daemon.plant(*client, {});
  }
  CHECK(client->link().acknowledged().fallbacks == fallbacks);
}

TEST_CASE_METHOD(Rank, "a step's time names the version that routed it, rows or none") {
  daemon.wants_times = true;
  daemon.plant(*client, {});
  client->begin_step(step++, kLarge, nullptr);
  daemon.plant(*client, {all_to(1, kBefore)});
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  client->end_step(nullptr);
  slots_used();

  client->begin_step(step++, kSmall, nullptr);  // rebalanced midway, so it has no time
  client->set_placement(1, kAfter, nullptr);
  client->end_step(nullptr);
  daemon.plant(*client, {}, 0);
  slots_used();

  const auto times = daemon.times(3);
  REQUIRE(times.size() == 3);
  CHECK(std::tuple(times[0].step, times[0].group_tokens, times[0].version) ==
        std::tuple(0, kLarge, 2));
  CHECK(times[0].nanoseconds >= 5'000'000);
  CHECK(std::tuple(times[1].step, times[1].version) == std::tuple(1, 3));
  CHECK(std::tuple(times[2].step, times[2].version) == std::tuple(3, 0));
}

TEST_CASE("a step is timed only if tempod asks, and read only once the device is past it") {
  auto backend = std::make_unique<QueuedBackend>();
  QueuedBackend& device = *backend;
  Rank rank(std::move(backend));
  Row ids;
  for (int step = 0; step < 4; ++step) rank.play(ids, 0, kSmall);
  CHECK(device.events == 0);

  rank.daemon.wants_times = true;
  rank.daemon.sample_every = 4;
  rank.daemon.plant(*rank.client, {});
  for (int step = 0; step < 8; ++step) rank.play(ids, 0, kSmall);
  CHECK(device.events == 4);
  CHECK(device.readings == 0);
  device.synchronize();
  rank.play(ids, 0, kSmall);
  CHECK(device.readings == 2);
  CHECK(rank.daemon.times(2).size() == 2);

  // A device that never catches up costs times, and no memory.
  for (int step = 0; step < 1000; ++step) rank.play(ids, 0, kSmall);
  CHECK(device.events <= 4 + 2 * 128);
}

TEST_CASE("the nearest baseline keeps tokens on their rank") {
  GroupShape shape = kShape;
  shape.baseline = Baseline::kNearest;
  CHECK(Rank(make_cpu_backend(), shape).slots_used() == Slots{0});
}

TEST_CASE_METHOD(Rank, "only passes within a finished step count, each micro-batch apart") {
  const auto route = [&](Row ids, int layer, int micro_batch) {
    tempod_batch batch = batch_of(ids);
    batch.micro_batch = micro_batch;
    client->route(layer, batch, nullptr);
  };
  route({0, 0, 0}, 0, 0);
  client->begin_step(5, kSmall, nullptr);
  route({1, 1, 1}, 0, 0);
  client->begin_step(6, kSmall, nullptr);
  route({0, 1, 1, -1, 2}, 0, 0);
  route({0, 0, 0}, 1, 1);
  route({}, 1, 0);
  client->end_step(nullptr);
  route({1}, 1, 1);
  client->begin_step(7, kSmall, nullptr);
  client->end_step(nullptr);

  const auto steps = daemon.steps(2);
  REQUIRE(steps.size() == 2);
  CHECK(steps[0].step == 6);
  CHECK(steps[0].counts == std::vector<Count>{1, 2, 0, 0, 0, 0, 3, 0});
  CHECK(steps[1].counts == std::vector<Count>(8));
}

TEST_CASE("a device far behind its host routes each step by that step's placement and table") {
  auto backend = std::make_unique<QueuedBackend>();
  QueuedBackend& device = *backend;
  Rank rank(std::move(backend));
  rank.daemon.plant(*rank.client, {all_to(1, kBefore), all_to(2, kBefore, 0, kLarge)});

  std::vector<Row> steps(40, Row(100, 0));
  for (int step = 0; step < 40; ++step) {
    if (step == 30) rank.client->set_placement(0, kAfter, nullptr);
    rank.play(steps[step], 0, step % 2 == 0 ? kSmall : kLarge);
  }
  device.synchronize();
  for (int step = 0; step < 40; ++step) {
    const Slots used(steps[step].begin(), steps[step].end());
    // After four changes every staging buffer is in flight, and the last cuts stay.
    CHECK(used == (step >= 30 ? Slots{1, 2, 3} : step < 4 && step % 2 == 0 ? Slots{2} : Slots{3}));
  }
  const auto received = rank.daemon.steps(16);
  REQUIRE(received.size() == 16);
  CHECK(received.back().step == 15);
  CHECK(received.back().counts[0] == 100);

  rank.daemon.plant(*rank.client, {all_to(0, kAfter)});
  Row ids(100, 0);
  rank.play(ids, 0, kSmall);
  device.synchronize();
  CHECK(ids == Row(100, 1));
}

}  // namespace tempod
