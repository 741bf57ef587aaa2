// Ranks on another machine, over TCP.
#include <catch2/catch.hpp>
#include <fmt/core.h>
#include <tempod.h>

#include <iostream>

#include "proto/base/eventually.h"
#include "tests/support/loopback.h"
#include "tests/system/engine.h"
#include "tests/system/two_nodes.h"

namespace tempod {
namespace {

using Catch::Contains;
using namespace std::chrono_literals;

// Its own authority, so no other folder's certificate is trusted.
struct TlsFolder : ScratchFolder {
  explicit TlsFolder(const std::string& address) { make_certificates(*this, address); }
};

// Sets TEMPOD_TLS for the processes that start in its scope.
struct ClientTls {
  explicit ClientTls(const std::string& value) { ::setenv("TEMPOD_TLS", value.c_str(), 1); }
  ~ClientTls() { ::unsetenv("TEMPOD_TLS"); }
};

void listen(Daemon& daemon, const std::string& address, const std::string& tls,
            const std::string& more = "") {
  daemon.kill();
  daemon.start(
      fmt::format("policy = 'static'\n[tcp]\nlisten = '{}'\ntls = '{}'\n{}", address, tls, more));
  daemon.status();  // answered only once TCP is up too
}

bool eventually_uses_tables(Engine& engine, int layers_on_table) {
  return eventually([&] {
    engine.play_unchecked(4);
    return engine.layers_on_table() == layers_on_table;
  });
}

}  // namespace

TEST_CASE("across delay and a partition no rank stalls, and tables return by themselves") {
  if (!TwoNodes::available()) {
    std::cout << "SKIPPED: network namespaces need root and /dev/net/tun\n";
    return;
  }
  TwoNodes nodes;
  const TlsFolder tls(TwoNodes::kAddresses[0]);
  const ClientTls client_tls(tls.path(""));
  const std::string address = fmt::format("{}:7433", TwoNodes::kAddresses[0]);
  Daemon daemon;
  Engine engine(daemon, TEMPOD_TRANSPORT_SHM, "main", "1", 0);
  engine.ranks_per_node = 2;
  nodes.on_node(0, [&] {
    listen(daemon, address, tls.path(""));
    for (const int rank : {0, 1}) engine.start_rank(rank);
  });
  nodes.on_node(1, [&] {
    for (const int rank : {2, 3}) engine.start_rank(rank, "tcp://" + address);
  });
  REQUIRE(eventually([&] { return engine.all_connected(); }));
  CHECK(engine.status()["connected"][3]["transport"] == "tcp");

  nodes.delay = 40ms;
  engine.play(16);
  CHECK(eventually_uses_tables(engine, Engine::kLayers));

  nodes.cut = true;
  CHECK(eventually_uses_tables(engine, 0));
  engine.rebalance(1);
  CHECK(eventually([&] {
    engine.play_unchecked(4);
    return engine.status()["ranks_connected"] == 2 && !engine.stats(2).connected &&
           engine.stats(0).layers_on_table == Engine::kLayers;
  }));

  nodes.cut = false;
  CHECK(eventually_uses_tables(engine, Engine::kLayers));
  CHECK(engine.used_only_lowest_replicas(1));
}

TEST_CASE("TCP serves only those with a certificate from tempod's authority") {
  const TlsFolder tls("127.0.0.1"), stranger("127.0.0.1");
  std::filesystem::copy(tls.path("ca.crt"), stranger.path("ca.crt"),
                        std::filesystem::copy_options::overwrite_existing);
  const std::string address = loopback_address(free_port());
  Daemon daemon;
  listen(daemon, address, tls.path(""));
  const auto status_with = [&](const std::string& value) {
    const ClientTls client_tls(value);
    return run_process({program("bin/tempoctl"), "status", "--socket", "tcp://" + address});
  };
  CHECK(status_with(tls.path("")).status == 0);
  CHECK_THAT(status_with(stranger.path("")).errors, Contains("TLS settings"));
  CHECK_THAT(status_with("off").errors, Contains("TLS settings"));
  CHECK_THAT(status_with("").errors, Contains("set TEMPOD_TLS"));
  CHECK_THAT(status_with(daemon.folder.path("")).errors, Contains("ca.crt is not a readable PEM"));

  const auto second = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {program("bin/tempod"), "--socket", daemon.folder.path("other")});
    return run_process(flags).errors;
  };
  CHECK_THAT(second({"--listen", address}), Contains("TCP needs certificates"));
  CHECK_THAT(second({"--listen", address, "--tls", "off"}), Contains("port is free"));
  CHECK_THAT(second({"--listen", "7433", "--tls", "off"}), Contains("HOST:PORT"));
}

TEST_CASE("callers over TCP change things only if the configuration lets them") {
  const std::string address = loopback_address(free_port());
  const ClientTls client_tls("off");
  Daemon daemon;
  const auto turn_off = [&] {
    return run_process({program("bin/tempoctl"), "mode", "off", "--socket", "tcp://" + address});
  };
  listen(daemon, address, "off");
  CHECK_THAT(turn_off().errors, Contains("nothing may be changed over TCP"));
  listen(daemon, address, "off", "control = true");
  CHECK(turn_off().status == 0);
}

TEST_CASE("ranks over TCP send only the steps that the budget allows, and still get tables") {
  const std::string address = loopback_address(free_port());
  const ClientTls client_tls("off");
  Daemon daemon;
  listen(daemon, address, "off", "node_mb_per_s = 0.0005");
  Engine engine(daemon, TEMPOD_TRANSPORT_SHM, "main", "1", 0);
  for (int rank = 0; rank < Engine::kRanks; ++rank) engine.start_rank(rank, "tcp://" + address);
  REQUIRE(eventually([&] {
    engine.play_unchecked(8);
    return engine.status()["sample_every"] >= 4;
  }));
  const auto sent = [&] { return engine.status()["connected"][0]["steps"].get<int>(); };
  const int before = sent();
  for (int burst = 0; burst < 8; ++burst) engine.play_unchecked(8);
  CHECK(sent() - before <= 32);
  CHECK(eventually_uses_tables(engine, Engine::kLayers));
}

TEST_CASE("a mode switches live, and shadow shows the gain without applying it") {
  Daemon daemon;
  daemon.switch_to("static");
  Engine engine(daemon, GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_GRPC));
  const auto switch_and_play = [&](const char* mode) {
    REQUIRE(daemon.tempoctl({"mode", mode, "--group", "main"}).status == 0);
    engine.play(16);
    engine.await_tables();
    engine.play(1);
    CHECK(engine.status()["mode"] == mode);
  };
  switch_and_play("shadow");
  CHECK(engine.layers_on_table() == 0);
  CHECK(engine.status().contains("modelled_gain"));
  CHECK_THAT(daemon.tempoctl({"status"}).output, Contains("if the mode were on"));
  switch_and_play("on");
  CHECK(engine.used_only_lowest_replicas(0));
  switch_and_play("off");
  CHECK(engine.layers_on_table() == 0);
  CHECK_FALSE(engine.status().contains("modelled_gain"));
  switch_and_play("on");
  CHECK(engine.layers_on_table() == Engine::kLayers);
  CHECK_THAT(daemon.tempoctl({"mode", "dark"}).errors, Contains("off, shadow or on"));
}

}  // namespace tempod
