#include "daemon/model/profile.h"

#include <catch2/catch.hpp>

#include "daemon/model/estimate.h"
#include "daemon/model/gpu.h"
#include "proto/rules/size_class.h"

namespace tempod {
namespace {

using Catch::Contains;

Hardware v3(const std::string& gpu, const std::string& dtype = "fp8",
            const std::string& kernel = "") {
  return {gpu, dtype, kernel, 7168, 2048};
}

Profile measured(const std::string& name, const Hardware& hardware) {
  return {.name = name, .origin = Origin::kMeasured, .hardware = hardware};
}

}  // namespace

TEST_CASE("each size class has the last cost that starts at or below it") {
  const Profile profile{.name = "two", .costs = {{0, {.b = 1}}, {512, {.b = 2}}}};
  for (int size_class = 0; size_class < kSizeClasses; ++size_class) {
    CHECK(profile.cost_for(size_class).b == (least_tokens_per_rank(size_class) < 512 ? 1 : 2));
  }
}

TEST_CASE("GPUs are found by CUDA's names, and variants are told apart") {
  CHECK(find_gpu("NVIDIA H100 80GB HBM3")->name == "H100");
  CHECK(find_gpu("NVIDIA H100 PCIe")->name == "H100 PCIe");
  CHECK(find_gpu("NVIDIA A100-SXM4-40GB")->name == "A100 40GB");
  CHECK(find_gpu("h20")->name == "H20");
  CHECK(find_gpu("NVIDIA H2000") == nullptr);
}

TEST_CASE("an estimate follows the weights' bytes and the GPU's bandwidth") {
  const Cost h100 = estimate_profile(v3("H100")).cost_for(0);
  CHECK(h100.b == Approx(kDefaultCost.b).epsilon(0.1));
  CHECK(h100.beta == Approx(kDefaultCost.beta).epsilon(0.1));
  CHECK(estimate_profile(v3("H100", "bfloat16")).cost_for(0).b == Approx(2 * h100.b).epsilon(1e-3));
  CHECK(estimate_profile(v3("H200")).cost_for(0).b == Approx(h100.b * 3.35 / 4.8).epsilon(1e-3));
  CHECK_THAT(estimate_profile(v3("Z9", "")).source,
             Contains("Z9 is unknown") && Contains("bf16 is assumed"));
}

TEST_CASE("the nearest profile is chosen, and only an exact one has no warning") {
  const std::vector<Profile> known{measured("triton", v3("NVIDIA H800", "fp8", "vllm")),
                                   measured("deep", v3("NVIDIA H800", "fp8", "deepgemm"))};
  const ProfileChoice exact = choose_profile(known, v3("h800", "float8_e4m3fn", "DeepGEMM"));
  CHECK(exact.profile.name == "deep");
  CHECK(exact.warning.empty());

  const ProfileChoice alike = choose_profile(known, v3("NVIDIA H100", "fp8", "sglang"));
  CHECK(alike.profile.name == "triton");
  CHECK_THAT(alike.warning, Contains("H800, not NVIDIA H100") && Contains("vllm, not sglang"));
  CHECK_THAT(choose_profile(known, v3("")).warning, Contains("could not be checked"));

  for (const Hardware& other : {v3("H200"), v3("H800", "bf16"), {"H800", "fp8", "", 64, 32}}) {
    const ProfileChoice choice = choose_profile(known, other);
    CHECK(choice.profile == estimate_profile(other));
    CHECK_THAT(choice.warning, Contains("not measured"));
  }
  CHECK(choose_profile(known, {}).profile == default_profile());
}

}  // namespace tempod
