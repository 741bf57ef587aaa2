#include <catch2/catch.hpp>

#include <cstdlib>

#include "tests/system/daemon.h"

namespace tempod {
namespace {

Json demo(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {program("bin/tempod-demo"), "--json"});
  const Finished finished = run_process(flags);
  INFO(finished.errors << finished.output);
  REQUIRE(finished.status == 0);
  return Json::parse(finished.output);
}

void check_demo(const std::vector<std::string>& flags) {
  const Json policies = demo(flags)["policies"];
  const auto over_uniform = [&](const std::string& policy, const char* figure = "makespan_us") {
    return policies[policy][figure].get<double>() / policies["uniform"][figure].get<double>();
  };
  CHECK(over_uniform("tempo") < 1);
  REQUIRE(policies.size() == 7);
  for (const auto& policy : policies.items()) {
    CHECK(over_uniform("tempo") <= 1.01 * over_uniform(policy.key()));
    CHECK(over_uniform(policy.key()) ==
          Approx(over_uniform(policy.key(), "replay_makespan_us")).margin(0.02));
  }
}

void check_same_step_wins(const Json& group) {
  const Json& same_step = group["policies"]["same-step"];
  const double gain = same_step["net_gain"];
  CHECK(same_step["searched_share"].get<double>() > 0.9);
  CHECK(gain > std::max(0.0, group["policies"]["tempo"]["net_gain"].get<double>()));
  CHECK(gain == Approx(same_step["replay_net_gain"].get<double>()).margin(0.01));
  CHECK(group["stock"]["makespan_us"].get<double>() ==
        Approx(group["stock"]["replay_makespan_us"].get<double>()));
}

}  // namespace

TEST_CASE("the demo plays both kinds of group unless a flag chooses") {
  const Json both = demo({"--ranks", "4", "--steps", "5"});
  check_same_step_wins(both["same_tokens_group"]);
  CHECK_FALSE(both["policies"].contains("same-step"));
}

TEST_CASE("in the demo, same-step beats the stock engine on a real trace, by what replay says") {
  const char* folder = std::getenv("TEMPOD_TEST_DATA");
  if (folder == nullptr) {
    WARN("SKIPPED: TEMPOD_TEST_DATA names no folder of real routing data");
    return;
  }
  check_same_step_wins(demo({"--trace", folder + std::string("/qwen3-30b-prefill.npy"),
                             "--same-tokens", "--transport", GENERATE("shm", "grpc")}));
}

TEST_CASE("in the demo, tempo wins on the synthetic workload, by what replay says") {
  check_demo({"--tokens-per-rank", "16"});
}

TEST_CASE("in the demo, tempo wins on real routing data, over each transport") {
  const char* folder = std::getenv("TEMPOD_TEST_DATA");
  if (folder == nullptr) {
    WARN("SKIPPED: TEMPOD_TEST_DATA names no folder of real routing data");
    return;
  }
  const std::string file = GENERATE("/dsv2lite-law.npy", "/dsv3-decode_in1000out1000.json");
  check_demo({"--trace", folder + file, "--tokens-per-rank", "256", "--transport",
              GENERATE("shm", "grpc")});
}

TEST_CASE("the demo refuses a bad file before it starts anything") {
  const ScratchFolder folder;
  const Finished finished =
      run_process({program("bin/tempod-demo"), "--trace", folder.write("bad.json", "{}")});
  CHECK(finished.status == 1);
  CHECK_THAT(finished.errors, Catch::Contains("bad.json") && Catch::Contains("logical_count"));
}

}  // namespace tempod
