// Reloads, freezing, choices that outlive tempod, and waiting.
#include <catch2/catch.hpp>
#include <tempod.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "proto/base/eventually.h"
#include "tests/system/engine.h"

namespace tempod {
namespace {

using Catch::Contains;

struct ControlFixture {
  void reload(const std::string& settings) {
    daemon.folder.write("tempod.toml", "log_level = 'error'\n" + settings);
    daemon.process->signal(SIGHUP);
  }
  void restart(const std::string& settings) {
    daemon.kill();
    daemon.start(settings);
    REQUIRE(daemon.tempoctl({"wait", "connected"}).status == 0);
  }
  bool shows(const char* policy, const char* mode) const {
    const Json group = engine.status();
    return group["policy"] == policy && group["mode"] == mode;
  }

  Daemon daemon;
  Engine engine{daemon, TEMPOD_TRANSPORT_SHM};
};

}  // namespace

TEST_CASE_METHOD(ControlFixture, "a draft of the state that a killed tempod left is removed") {
  const std::string draft = daemon.socket + ".state.tmp4711", other = daemon.socket + ".state.tmpl";
  std::ofstream(draft) << "{";
  std::ofstream(other) << "the operator's own";
  restart("");
  CHECK_FALSE(std::filesystem::exists(draft));
  CHECK(std::filesystem::exists(other));
}

TEST_CASE_METHOD(ControlFixture, "status shows one group if asked, and refuses an unknown one") {
  REQUIRE(daemon.tempoctl({"wait", "connected"}).status == 0);
  const std::string name = engine.status()["name"];
  CHECK_THAT(daemon.tempoctl({"status", "--group", name}).output, Contains("connected"));
  CHECK_THAT(daemon.tempoctl({"status", "--group", "other"}).errors, Contains("no group other"));
}

TEST_CASE_METHOD(ControlFixture, "a reload changes a running group's policy and cost") {
  reload("policy = 'static'\ncost = {a = 1000, b = 0.001, c = 0, beta = 0}");
  REQUIRE(eventually([&] { return shows("static", "on"); }));
  engine.play(16);
  const auto comes_to_take = [&](double layer_us) {
    return eventually([&] {
      return engine.status()["size_classes"][0]["makespan_us"].get<double>() ==
             Approx(Engine::kLayers * layer_us).epsilon(0.01);
    });
  };
  CHECK(comes_to_take(1000));
  reload(
      "policy = 'static'\ncost = {a = 1000, b = 0.001, c = 0, beta = 0}\n"
      "[groups.main]\nspeeds = [1, 1, 0.5, 1]");
  // Status has the times of the steps that were served, so it takes new ones.
  CHECK(eventually([&] {
    engine.play(16);
    return engine.status()["size_classes"][0]["makespan_us"] > Engine::kLayers * 1980;
  }));
  CHECK(comes_to_take(2000));
}

TEST_CASE_METHOD(ControlFixture, "a bad reload changes nothing, and status says why") {
  const auto [settings, cause] =
      GENERATE(table<std::string, std::string>({{"polcy = 1", "no key"},
                                                {"profile = 'absent.json'", "absent.json"},
                                                {"solver_threads = 3", "takes a restart"},
                                                {"[groups.main]\nspeeds = [1, 1]", "group main"}}));
  reload("policy = 'static'\n" + settings);
  REQUIRE(eventually([&] { return !daemon.status()["refusals"].empty(); }));
  CHECK_THAT(daemon.status()["refusals"][0],
             Contains("keeps its configuration") && Contains(cause));
  CHECK(shows("tempo", "on"));
  engine.play(1);
}

TEST_CASE_METHOD(ControlFixture,
                 "choices outlive tempod and go before its configuration until withdrawn") {
  daemon.switch_to("metro");
  REQUIRE(daemon.tempoctl({"mode", "shadow", "--group", "main"}).status == 0);
  restart("[groups.main]\npolicy = 'static'\nmode = 'off'");
  CHECK(shows("metro", "shadow"));
  daemon.switch_to("default");
  CHECK(shows("static", "shadow"));
  REQUIRE(daemon.tempoctl({"mode", "default", "--group", "main"}).status == 0);
  CHECK(shows("static", "off"));
  restart("");
  CHECK(shows("tempo", "on"));
}

TEST_CASE_METHOD(ControlFixture,
                 "single layers take a policy of their own, which outlives tempod") {
  const auto layers_on_lowest_replicas = [&] {
    engine.play(16);
    engine.await_tables();
    engine.play(1);
    std::vector<int> layers;
    for (int layer = 0; layer < Engine::kLayers; ++layer) {
      if (engine.used_only_lowest_replicas(layer)) layers.push_back(layer);
    }
    return layers;
  };
  const auto choose = [&](const char* policy, const char* layers) {
    return daemon.tempoctl({"policy", policy, "--group", "main", "--layers", layers});
  };
  daemon.switch_to("uniform");
  CHECK_THAT(choose("static", "0,2").output, Contains("static in layers 0, 2"));
  CHECK(layers_on_lowest_replicas() == std::vector{0, 2});
  CHECK_THAT(choose("static", "3").errors, Contains("a layer"));
  restart("");
  REQUIRE(choose("default", "0").status == 0);
  CHECK(layers_on_lowest_replicas() == std::vector{2});
}

TEST_CASE_METHOD(ControlFixture, "a frozen group keeps its tables, but for a layer that moves") {
  const auto settle = [&] {
    engine.play(16);
    engine.await_tables();
    engine.play(1);
    return engine.layers_on_table();
  };
  daemon.switch_to("static");
  REQUIRE(settle() == Engine::kLayers);
  CHECK_THAT(daemon.tempoctl({"freeze", "--group", "main"}).output, Contains("on, frozen"));
  daemon.switch_to("uniform");
  CHECK(settle() == Engine::kLayers);
  daemon.switch_to("static");
  engine.rebalance(1);
  CHECK(settle() == Engine::kLayers - 1);
  restart("");
  CHECK(engine.status()["frozen"] == true);
  REQUIRE(daemon.tempoctl({"resume"}).status == 0);
  CHECK(settle() == Engine::kLayers);
}

TEST_CASE_METHOD(ControlFixture, "a choice that cannot be saved is in force, and says so") {
  std::filesystem::create_directory(daemon.socket + ".state");
  CHECK_THAT(daemon.tempoctl({"mode", "off"}).errors, Contains("a restart would lose it"));
  CHECK(shows("tempo", "off"));
}

TEST_CASE("a check of the configuration reads all that tempod would, and starts nothing") {
  const ScratchFolder folder;
  const auto check = [&](const std::string& settings) {
    return run_process({program("bin/tempod"), "--check-config", "--socket", folder.path("socket"),
                        "--config", folder.write("tempod.toml", settings)});
  };
  folder.write("kept", R"({"version": 1, "policy": {"all": "metro", "groups": {}},
                           "mode": {"groups": {"decode": "off"}}})");
  CHECK(check("state = 'kept'").status == 0);
  CHECK_FALSE(std::filesystem::exists(folder.path("socket")));
  CHECK_THAT(check("lease_ms = 1").errors, Contains("twice refresh_ms"));
  CHECK_THAT(check("[tcp]\nlisten = 'a:1'\ntls = 'absent'").errors, Contains("ca.crt"));
  CHECK_THAT(check("state = 'absent/file'").errors, Contains("no such folder"));
  for (const char* state : {"", R"({"version": 2})", R"({"version": 1, "policy": 3})"}) {
    folder.write("kept", state);
    CHECK_THAT(check("state = 'kept'").errors, Contains("remove the file"));
  }
}

TEST_CASE_METHOD(ControlFixture,
                 "wait returns when its goal is met, and else says what is missing") {
  const auto now = [&](const char* goal, const char* group = "main") {
    return daemon.tempoctl({"wait", goal, "--group", group, "--seconds", "0"}).errors;
  };
  CHECK(now("connected").empty());
  CHECK_THAT(now("connected", "other"), Contains("no group other"));
  CHECK_THAT(now("applying"), Contains("group main is idle"));
  daemon.switch_to("static");
  CHECK(eventually([&] {
    engine.play(8);
    return now("applying").empty();
  }));
  engine.kill_rank(1);
  CHECK(eventually([&] { return now("connected").find("rank 1 is not") != std::string::npos; }));

  daemon.kill();
  CHECK_THAT(now("connected"), Contains("cannot reach tempod"));
  Process waiting({program("bin/tempoctl"), "wait", "--socket", daemon.socket});
  daemon.start();
  CHECK(waiting.wait() == 0);
}

}  // namespace tempod
