// tempoctl experiment, with a real tempod and real clients.
#include <catch2/catch.hpp>

#include <csignal>

#include "proto/base/eventually.h"
#include "tests/system/daemon.h"
#include "tests/system/experiment/mock_engine.h"

namespace tempod {
namespace {

using Catch::Contains;
using Words = std::vector<std::string>;

struct ExperimentFixture {
  void serve(double gain, int transport = TEMPOD_TRANSPORT_SHM, const std::string& name = "main") {
    engine.emplace(daemon.socket, transport, gain, name);
    REQUIRE(daemon.tempoctl({"wait", "applying"}).status == 0);
    engine->take_measured_gain();
  }

  Words arguments(int seconds, Words more) const {
    more.insert(more.begin(), "experiment");
    more.insert(more.end(), {"--spell-ms", "100", "--seconds", std::to_string(seconds)});
    return more;
  }
  Finished run(int seconds, const Words& more = {}) const {
    return daemon.tempoctl(arguments(seconds, more));
  }
  // Returns once the policies have taken that many turns.
  void start(int seconds, int turns) {
    Words words = arguments(seconds, {"--json", "--socket", daemon.socket});
    words.insert(words.begin(), program("bin/tempoctl"));
    running.emplace(words);
    REQUIRE(eventually([&] { return !group()["experiment"].empty(); }));
    for (int turn = 0; turn < turns; ++turn) {
      REQUIRE(eventually([&] { return engine->balanced == (turn % 2 == 1); }));
    }
  }

  Json group() const { return daemon.status()["groups"][0]; }
  bool is_as_before() const {
    const Json now = group();
    return now["experiment"].empty() && now["policy"] == "tempo" && engine->balanced;
  }

  Daemon daemon;
  std::optional<MockEngine> engine;
  std::optional<Process> running;
};

}  // namespace

TEST_CASE_METHOD(ExperimentFixture, "an experiment finds a planted gain, at its size") {
  serve(0.4, GENERATE(as<int>{}, TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_GRPC));
  // A busy machine needs more pairs for an interval this narrow.
  Finished finished;
  Json result;
  for (const int seconds : {3, 9, 27}) {
    finished = run(seconds, {"--revert", "--json"});
    REQUIRE(finished.errors.empty());
    result = Json::parse(finished.output);
    if (finished.status == 0 && result["gain_low"] > result["gain"].get<double>() - 0.1) break;
  }
  CAPTURE(result);
  REQUIRE(finished.status == 0);
  CHECK(result["verdict"] == "faster");
  CHECK(result["first"] == "uniform");
  CHECK(result["ended_by"] == "time");
  CHECK(result["gain"].get<double>() == Approx(engine->take_measured_gain()).margin(0.15));
  CHECK(result["modelled_gain"] > 0.1);
  CHECK(result["sizes"][0]["least_tokens_per_rank"] == 512);
  CHECK(eventually([&] { return is_as_before(); }));
}

TEST_CASE_METHOD(ExperimentFixture, "an experiment finds nothing where nothing is planted") {
  serve(0);
  // One run in twenty has a verdict by chance, so four in a row are a fault.
  Finished finished;
  for (int tries = 0; tries < 4 && finished.status != 4; ++tries) {
    daemon.switch_to("tempo");
    finished = run(4, {"--revert"});
  }
  CAPTURE(finished.output, finished.errors);
  CHECK(finished.status == 4);
  CHECK_THAT(finished.output, Contains("Verdict   None"));
  CHECK(eventually([&] { return is_as_before(); }));
}

TEST_CASE_METHOD(ExperimentFixture,
                 "a planted loss is reverted early, for good, and can be undone") {
  serve(-1, TEMPOD_TRANSPORT_SHM, "it's");
  const Finished finished = run(50, {"--revert"});
  CAPTURE(finished.output, finished.errors);
  CHECK(finished.status == 3);
  CHECK_THAT(finished.output, Contains("tempo is slower than uniform") && Contains("stopped"));
  CHECK_THAT(finished.output, Contains(R"(tempoctl policy tempo --group='it'\''s')"));
  CHECK(group()["experiment"].empty());
  CHECK(eventually([&] { return !engine->balanced; }));

  daemon.kill();
  daemon.start();
  REQUIRE(daemon.tempoctl({"wait", "connected"}).status == 0);
  CHECK(group()["policy"] == "uniform");
  REQUIRE(daemon.tempoctl({"policy", "tempo", "--group=it's"}).status == 0);
  CHECK(eventually([&] { return is_as_before(); }));
}

TEST_CASE_METHOD(ExperimentFixture, "a loss does not revert a group that has another policy") {
  serve(0.5);
  daemon.switch_to("token-lp");
  const Finished finished = run(50, {"tempo", "uniform", "--revert", "--json"});
  REQUIRE(finished.status == 3);
  const Json result = Json::parse(finished.output);
  CHECK(result["ended_by"] == "loss");
  CHECK(result["gain_high"] < 0);
  CHECK(result["reverted"] == false);
  CHECK(group()["policy"] == "token-lp");
}

TEST_CASE_METHOD(ExperimentFixture, "an experiment that ends early leaves the group as it was") {
  serve(-0.5);
  SECTION("Ctrl-C gives the result so far") {
    start(600, 12);
    running->signal(SIGINT);
    CHECK(running->wait() >= 3);
    const Json result = Json::parse(running->unread());
    CHECK(result["ended_by"] == "interrupt");
    CHECK(result["steps"] > 0);
  }
  SECTION("so does an operator's freeze") {
    start(600, 12);
    REQUIRE(daemon.tempoctl({"freeze"}).status == 0);
    CHECK(running->wait() == 1);
    CHECK(Json::parse(running->unread())["ended_by"] == "error");
  }
  SECTION("tempoctl is killed") {
    start(600, 1);
    CHECK_THAT(run(10).errors, Contains("an experiment is running"));
    running->signal(SIGKILL);
  }
  SECTION("tempoctl is suspended") {
    start(3, 1);
    running->signal(SIGSTOP);
  }
  CHECK(eventually([&] { return is_as_before(); }));
}

TEST_CASE_METHOD(ExperimentFixture, "an experiment that cannot run says why") {
  const auto refusal = [&](int seconds, const Words& more = {}) {
    const Finished finished = run(seconds, more);
    CHECK(finished.status == 1);
    CHECK(finished.output.empty());
    return finished.errors;
  };
  CHECK_THAT(refusal(10), Contains("no group is running"));
  serve(0);
  CHECK_THAT(refusal(1), Contains("5 pairs"));
  CHECK_THAT(refusal(10, {"fast"}), Contains("there is no policy"));
  CHECK_THAT(refusal(10, {"tempo"}), Contains("both policies are tempo"));
  for (const std::string mode : {"off", "shadow"}) {
    daemon.tempoctl({"mode", mode});
    CHECK_THAT(refusal(10), Contains("mode is " + mode));
  }
  daemon.tempoctl({"mode", "on"});
  daemon.tempoctl({"freeze"});
  CHECK_THAT(refusal(10), Contains("tempoctl resume"));
  daemon.tempoctl({"resume"});
  daemon.tempoctl({"policy", "static", "--group", "main", "--layers", "0"});
  CHECK_THAT(refusal(10, {"--revert"}), Contains("single layers"));

  engine->paused = true;
  REQUIRE(eventually([&] { return group()["health"] == "idle"; }));
  CHECK_THAT(refusal(2), Contains("no step was timed") && Contains("idle"));
}

}  // namespace tempod
