#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "daemon/ctl/process/scratch_folder.h"
#include "daemon/formats/profile_json.h"
#include "daemon/formats/shipped_profiles.h"
#include "daemon/model/estimate.h"

namespace tempod {
namespace {

using Catch::Contains;
using nlohmann::json;

}  // namespace

TEST_CASE("a profile reads back as it was written") {
  const Profile profile{.name = "mine",
                        .origin = Origin::kMeasured,
                        .source = "A \"test\".",
                        .hardware = {"H200", "fp8", "deepgemm", 64, 32},
                        .fit_error = 0.03,
                        .costs = {{0, kDefaultCost}, {512, {.a = 1, .b = 2, .tile = 64}}}};
  const ScratchFolder folder;
  write_profile_file(folder.path("p.json"), profile);
  CHECK(read_profile_file(folder.path("p.json")) == profile);
}

TEST_CASE("a bad profile is refused with its cause") {
  const auto read_with = [](const char* pointer, const json& value) {
    json object = json::parse(profile_to_json(default_profile()).dump());
    object[json::json_pointer(pointer)] = value;
    return profile_from_json(object);
  };
  CHECK_THROWS_WITH(read_with("/version", 2), Contains("upgrade"));
  CHECK_THROWS_WITH(read_with("/origin", "guessed"), Contains("measured, paper or estimated"));
  CHECK_THROWS_WITH(read_with("/hardware/gpus", "H200"), Contains("unknown key"));
  CHECK_THROWS_WITH(read_with("/costs/0/from_tokens_per_rank", 8), Contains("first cost"));
  CHECK_THROWS_WITH(read_with("/costs/0/cost/b", -1), Contains("costs[0]"));
}

TEST_CASE("shipped estimates are the estimator's, and the others are near it") {
  for (const Profile& profile : shipped_profiles()) {
    CAPTURE(profile.name);
    const Profile estimate = estimate_profile(profile.hardware);
    if (profile.origin == Origin::kEstimated) {
      CHECK(profile.costs == estimate.costs);
      CHECK(profile.source == estimate.source);
    } else {
      CHECK(profile.cost_for(0).b == Approx(estimate.cost_for(0).b).epsilon(0.5));
      CHECK(profile.cost_for(0).beta == Approx(estimate.cost_for(0).beta).epsilon(0.5));
    }
    CHECK(profile.fit_error.has_value() == (profile.origin == Origin::kMeasured));
  }
}

TEST_CASE("each well-known model gets a shipped profile") {
  const auto [model, hardware, name] = GENERATE(table<std::string, Hardware, std::string>({
      {"DeepSeek-V3", {"NVIDIA H800", "fp8", "", 7168, 2048}, "deepseek-v3-fp8-h800"},
      {"Kimi-K2", {"NVIDIA H100", "fp8", "", 7168, 2048}, "deepseek-v3-fp8-h800"},
      {"DeepSeek-V4-Flash", {"", "fp4", "", 4096, 2048}, "deepseek-v4-flash-fp4"},
      {"Qwen3-235B", {"NVIDIA H100", "bf16", "", 4096, 1536}, "qwen3-235b-bf16"},
      {"Qwen3-30B", {"", "fp8", "", 2048, 768}, "qwen3-30b-fp8"},
      {"Qwen3.5-397B", {"", "fp8", "", 4096, 1024}, "qwen3.5-397b-fp8"},
      {"Kimi-K3", {"", "mxfp4", "", 3584, 3072}, "kimi-k3-fp4"},
      {"gpt-oss-120b", {"", "mxfp4", "", 2880, 2880}, "gpt-oss-120b-fp4"},
  }));
  CAPTURE(model);
  CHECK(choose_profile(shipped_profiles(), hardware).profile.name == name);
}

}  // namespace tempod
