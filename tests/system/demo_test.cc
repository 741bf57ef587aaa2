#include <catch2/catch.hpp>

#include <cstdlib>

#include "tests/system/daemon.h"

namespace tempod {
namespace {

void check_demo(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {program("bin/tempod-demo"), "--json"});
  const Finished finished = run_process(flags);
  INFO(finished.errors << finished.output);
  REQUIRE(finished.status == 0);
  const Json policies = Json::parse(finished.output)["policies"];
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

}  // namespace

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
  check_demo({"--trace", folder + file, "--transport", GENERATE("shm", "grpc")});
}

TEST_CASE("the demo refuses a bad file before it starts anything") {
  const ScratchFolder folder;
  const Finished finished =
      run_process({program("bin/tempod-demo"), "--trace", folder.write("bad.json", "{}")});
  CHECK(finished.status == 1);
  CHECK_THAT(finished.errors, Catch::Contains("bad.json") && Catch::Contains("logical_count"));
}

}  // namespace tempod
