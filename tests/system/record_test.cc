#include <catch2/catch.hpp>
#include <tempod.h>

#include <csignal>
#include <filesystem>

#include "proto/base/eventually.h"
#include "tests/system/engine.h"

namespace tempod {
namespace {

using Catch::Contains;
namespace fs = std::filesystem;

struct Recording {
  // Returns once tempod has accepted it.
  void start(const std::string& steps) {
    recorder.emplace(std::vector<std::string>{program("bin/tempoctl"), "record", file, "--steps",
                                              steps, "--socket", daemon.socket, "--json"});
    REQUIRE(eventually([&] { return fs::exists(file); }));
  }

  static Finished offline(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), program("bin/tempoctl"));
    arguments.emplace_back("--json");
    return run_process(arguments);
  }
  static Json json_of(const Finished& finished) {
    REQUIRE(finished.errors.empty());
    return Json::parse(finished.output);
  }
  std::string workload() const { return json_of(offline({"replay", file}))["workload"]; }

  Daemon daemon;
  Engine engine{daemon, TEMPOD_TRANSPORT_SHM};
  const std::string file = daemon.folder.path("main.tempod");
  std::optional<Process> recorder;
};

}  // namespace

TEST_CASE_METHOD(Recording, "a recording replays its own steps, placement and profile") {
  daemon.kill();
  daemon.start("policy = 'static'\ncost = {a = 0, b = 0, c = 0, beta = 1}");
  REQUIRE(eventually(
      [&] { return !engine.status().is_null() && engine.status()["ranks_connected"] == 4; }));
  start("64");
  engine.rebalance(1);
  engine.play(64);
  REQUIRE(recorder->wait() == 0);
  CHECK(Json::parse(recorder->unread())["steps"] == 64);

  const Json replayed = json_of(offline({"replay", file}));
  CHECK_THAT(replayed["workload"], Contains("its own 64 batches"));
  CHECK(replayed["top_k"] == 1);
  CHECK(replayed["slots"] == Engine::kSlots);
  CHECK(replayed["tokens_per_rank"] == Engine::kTokens);
  CHECK(replayed["assumed"].size() == 1);  // the cost, which is not measured
  // Under `static` nothing is drawn, and tempod too has judged the last 32 steps or fewer.
  engine.await_tables();
  CHECK(replayed["policies"]["static"]["makespan_us"].get<double>() * Engine::kLayers ==
        Approx(engine.status()["size_classes"][0]["makespan_us"].get<double>()).epsilon(0.08));

  CHECK_THAT(json_of(offline({"replay", file, "--tokens-per-rank", "500"}))["workload"],
             Contains("sampled"));
  CHECK(json_of(offline({"replay", file, "--ranks", "2", "--slots", "16"}))["slots"] == 16);
  CHECK_THAT(daemon.tempoctl({"record", file}).errors, Contains("exists"));
}

TEST_CASE_METHOD(Recording, "a recording that is cut short still opens") {
  start("1000");
  engine.play(16);
  const auto ending =
      GENERATE(as<std::string>(), "Ctrl-C", "tempod dies", "tempod stops", "the group ends");
  CHECK(eventually([&] {
    return offline({"replay", file}).output.find("of 16 steps") != std::string::npos;
  }));
  if (ending == "Ctrl-C") recorder->signal(SIGINT);
  if (ending == "tempod dies") daemon.kill();
  if (ending == "tempod stops") daemon.process->signal(SIGTERM);
  for (int rank = 0; ending == "the group ends" && rank < Engine::kRanks; ++rank)
    engine.kill_rank(rank);
  CHECK(recorder->wait() == (ending.starts_with("tempod") ? 1 : 0));
  CHECK_THAT(workload(), Contains("of 16 steps"));

  fs::resize_file(file, fs::file_size(file) + 100);
  CHECK_THAT(workload(), Contains("of 16 steps, cut short"));
  fs::resize_file(file, fs::file_size(file) - 103);
  CHECK_THAT(workload(), Contains("of 15 steps, cut short"));
  fs::resize_file(file, 30);
  CHECK_THAT(offline({"replay", file}).errors, Contains("ends before its first step"));
  const auto newer = daemon.folder.write("newer", "tempod recording 2\n");
  CHECK_THAT(offline({"replay", newer}).errors, Contains("use a newer one"));
}

TEST_CASE_METHOD(Recording, "advise and place work from a running group and from its recording") {
  const std::string output = daemon.folder.path("placement.json");
  CHECK_THAT(daemon.tempoctl({"place", "--group", "main", "--output", output}).errors,
             Contains("send the engine"));
  CHECK_THAT(daemon.tempoctl({"advise", "--group", "typo"}).errors, Contains("no group typo"));
  start("48");
  engine.play(48);
  REQUIRE(recorder->wait() == 0);

  const bool live = GENERATE(true, false);
  const Json advice = json_of(live ? daemon.tempoctl({"advise", "--group", "main", "--json"})
                                   : offline({"advise", file}));
  CHECK(advice["ranks"] == Engine::kRanks);
  CHECK_THAT(advice["assumed"].dump(), !Contains("tokens a rank"));
  CHECK(advice["slots"] == Engine::kSlots);
  const Json placed =
      json_of(live ? daemon.tempoctl({"place", "--group", "main", "--output", output, "--json"})
                   : offline({"place", "--counts", file, "--output", output}));
  CHECK(placed["gain"] > 0);
  const Json rows = Json::parse(std::ifstream(output))["physical_to_logical_map"];
  CHECK(rows.size() == Engine::kLayers);
  CHECK(rows[0].size() == Engine::kSlots);
}

TEST_CASE("a layer that sends no counts is not placed as if it were dense") {
  const Daemon daemon;
  Process rank(
      {program("tests/rank"), daemon.socket, "main", "1", "0", "1", "2", "2", "3", "0", "1"});
  rank.write("place 0 0 1 0\nplace 1 1 0 1\n");
  int step = 0;
  REQUIRE(eventually([&] {
    rank.write("step " + std::to_string(step++) + " 2 2 0 1 -1 -1\n");
    rank.read_line();
    const Json group = daemon.group("main", "1");
    return !group.is_null() && group["steps_recorded"] >= 32;
  }));
  CHECK_THAT(
      daemon.tempoctl({"place", "--group", "main", "--output", daemon.folder.path("out")}).errors,
      Contains("layer 1 has experts but sends no counts"));
}

}  // namespace tempod
