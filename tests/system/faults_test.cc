// Engine checks, in every step, that each id reached a replica of its expert, and in play(), that
// the counts add up. The policy `static` makes it plain from the slots whether a table was used.
#include <catch2/catch.hpp>
#include <tempod.h>

#include <csignal>

#include "proto/base/eventually.h"
#include "tests/system/engine.h"

namespace tempod {
namespace {

int each_transport() { return GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_GRPC); }

void require_static_tables(Engine& engine) {
  REQUIRE(eventually([&] {
    engine.play(1);
    return engine.layers_on_table() == Engine::kLayers;
  }));
  for (int layer = 0; layer < Engine::kLayers; ++layer)
    REQUIRE(engine.used_only_lowest_replicas(layer));
}

bool uses_baseline(Engine& engine) {
  return engine.layers_on_table() == 0 && !engine.used_only_lowest_replicas(0);
}

struct Serving {
  Serving() {
    daemon.switch_to("static");
    require_static_tables(engine);
  }

  const int transport = each_transport();
  Daemon daemon;
  Engine engine{daemon, transport};
};

}  // namespace

TEST_CASE_METHOD(Serving, "policies switch while ranks serve") {
  engine.play(40);
  for (const char* policy : {"tempo", "metro", "token-lp", "nearest", "tempo-fast"}) {
    daemon.switch_to(policy);
    engine.play(4);
    engine.await_tables();
    engine.play(1);
    CHECK(engine.status()["policy"] == policy);
    CHECK(engine.layers_on_table() > 0);
  }
  daemon.switch_to("uniform");
  engine.await_tables();
  engine.play(1);
  CHECK(uses_baseline(engine));
  CHECK(engine.status()["steps_dropped"] == 0);
}

TEST_CASE_METHOD(Serving, "a rebalance lands layer by layer, and tables follow") {
  for (int round = 0; round < 3; ++round) {
    for (int layer = 0; layer < Engine::kLayers; ++layer) {
      engine.rebalance(layer);
      engine.play(2);
    }
    require_static_tables(engine);
  }
}

TEST_CASE_METHOD(Serving, "a rebalance lands while tempod is frozen and its old tables are held") {
  daemon.process->signal(SIGSTOP);
  engine.rebalance(1);
  engine.play_unchecked(1);
  CHECK_FALSE(engine.used_only_lowest_replicas(1));
  CHECK(eventually([&] {
    engine.play_unchecked(50);
    return uses_baseline(engine);  // the lease has ended
  }));
  daemon.process->signal(SIGCONT);
  CHECK(eventually([&] {
    engine.play_unchecked(1);
    return engine.layers_on_table() == Engine::kLayers;
  }));
  CHECK(engine.used_only_lowest_replicas(1));
}

TEST_CASE_METHOD(Serving, "ranks go on after kill -9 of tempod, rebalance, and rejoin") {
  daemon.kill();
  for (int layer = 0; layer < Engine::kLayers; ++layer) {
    engine.play_unchecked(10);
    engine.rebalance(layer);
  }
  engine.play_unchecked(1);
  CHECK(uses_baseline(engine));
  CHECK(eventually(
      [&] { return engine.stats(0).error.find("cannot reach tempod") != std::string::npos; }));

  daemon.start();
  REQUIRE(eventually([&] { return engine.all_connected(); }));
  daemon.switch_to("static");
  require_static_tables(engine);
}

TEST_CASE_METHOD(Serving, "the others go on after kill -9 of a rank, and it can come back") {
  engine.kill_rank(2);
  REQUIRE(eventually([&] { return engine.status()["health"] == "incomplete"; }));
  engine.rebalance(0);
  require_static_tables(engine);

  engine.start_rank(2);
  REQUIRE(eventually([&] { return engine.all_connected(); }));
  require_static_tables(engine);
  CHECK(eventually([&] {
    engine.play(1);
    return engine.status()["health"] == "applying";
  }));
}

TEST_CASE_METHOD(Serving, "a rank that pauses for two seconds keeps its seat") {
  engine.process(1).signal(SIGSTOP);
  std::this_thread::sleep_for(std::chrono::seconds(2));
  CHECK(engine.status()["connected"].size() == Engine::kRanks);
  engine.process(1).signal(SIGCONT);
  require_static_tables(engine);
}

TEST_CASE("a rank that joins late gets the tables in force") {
  const Daemon daemon;
  daemon.switch_to("static");
  Engine engine(daemon, each_transport(), "main", "1", Engine::kRanks - 1);
  require_static_tables(engine);
  engine.start_rank(Engine::kRanks - 1);
  REQUIRE(eventually([&] { return engine.all_connected(); }));
  require_static_tables(engine);
  CHECK(engine.status()["steps_dropped"] == 0);
}

TEST_CASE("ranks that start before tempod join when it does") {
  Daemon daemon;
  daemon.kill();
  Engine engine(daemon, each_transport());
  engine.play_unchecked(40);
  daemon.start();
  REQUIRE(eventually([&] { return engine.all_connected(); }));
  engine.play(8);
}

TEST_CASE_METHOD(Serving, "two groups of one shape keep their own counts, tables and policy") {
  Engine other(daemon, TEMPOD_TRANSPORT_SHM, "other");
  daemon.switch_to("uniform", "other");
  for (int round = 0; round < 3; ++round) {
    other.play(8);
    engine.rebalance(round);
    require_static_tables(engine);
  }
  CHECK(uses_baseline(other));
  CHECK(other.status()["steps_recorded"] == 24);
}

TEST_CASE_METHOD(Serving, "a relaunch is served apart from old ranks that linger") {
  daemon.switch_to("metro");
  daemon.switch_to("static", "main");
  engine.kill_rank(0);
  engine.process(1).signal(SIGSTOP);
  Engine relaunch(daemon, transport, "main", "2");
  require_static_tables(relaunch);  // the policy has followed the name

  engine.process(1).signal(SIGCONT);
  engine.rebalance(0);
  require_static_tables(engine);
  require_static_tables(relaunch);
  CHECK(relaunch.status()["steps_dropped"] == 0);
}

TEST_CASE_METHOD(Serving, "a relaunch that reuses its launch id waits for the old rank to end") {
  Engine twin(daemon, transport, "main", "1", 0);
  twin.start_rank(3);
  REQUIRE(eventually([&] { return twin.stats(3).error.find("launch id") != std::string::npos; }));
  twin.play_unchecked(4);
  require_static_tables(engine);
  engine.kill_rank(3);
  CHECK(eventually([&] { return twin.all_connected(); }));
}

TEST_CASE_METHOD(Serving, "SIGTERM ends tempod cleanly while ranks are connected") {
  daemon.process->signal(SIGTERM);
  CHECK(daemon.process->wait() == 0);
  CHECK_FALSE(std::filesystem::exists(daemon.socket));
  CHECK(eventually([&] {
    engine.play_unchecked(1);
    return uses_baseline(engine);
  }));
  CHECK(engine.process(0).wait() == 0);
}

}  // namespace tempod
