// The files in JSON, YAML and TOML. The first byte says which.
#include <nlohmann/json.hpp>

#include <fstream>
#include <sstream>

#include "daemon/formats/cost_json.h"
#include "daemon/formats/input_file.h"
#include "daemon/formats/model_config.h"
#include "daemon/formats/output_file.h"
#include "daemon/formats/placement_file.h"
#include "daemon/formats/problem_line.h"
#include "daemon/formats/profile_json.h"
#include "daemon/server/config/config_file.h"
#include "daemon/server/core/choices_file.h"
#include "tests/fuzz/routing.h"

namespace tempod::fuzz {
namespace {

PlacementFile read_placement(bool is_yaml, std::string_view text) {
  return is_yaml ? placement_from_yaml(text) : placement_from_json(text);
}

void check_placement(const PlacementFile& file) {
  EXPECT(!file.rows.empty() && file.rows.size() == file.layer_ids.size());
  EXPECT(std::ranges::is_sorted(file.layer_ids) && file.layer_ids.back() < kMaxLayers);
  for (const auto& row : file.rows) {
    EXPECT(std::ssize(row) == file.slots());
    EXPECT(std::ranges::min(row) >= kEmptySlot && std::ranges::max(row) < kMaxExperts);
  }
  const std::string text = placement_text(file);
  EXPECT(unrefused([&] { return read_placement(file.format == PlacementFormat::kTrtllm, text); }) ==
         file);
  placements_of_layers(file, {true, false, false}, 2, 3);
}

void check_profile(const Profile& profile) {
  const std::string text = json_text(profile_to_json(profile));
  EXPECT(unrefused([&] { return read_profile_file(as_file(text)); }) == profile);
}

void check_model(const ModelConfig& model) {
  EXPECT(model.experts >= 2 && model.experts <= kMaxExperts);
  EXPECT(model.top_k >= 1 && model.top_k <= std::min(model.experts, kMaxTopK));
  EXPECT(model.moe_layers >= 1 && model.moe_layers <= kMaxLayers);
  EXPECT(model.hardware().has_shape());
}

void check_problem(const ProblemLine& problem) {
  EXPECT(problem.batches.size() == 1 || (problem.is_history && !problem.batches.empty()));
  for (const auto& batch : problem.batches) EXPECT(std::ssize(batch) == problem.experts());
  const Placement placement(problem.ranks, problem.experts(), problem.phy2log);
  EXPECT(std::isfinite(
      makespan(placement, problem.cluster, std::vector<Count>(placement.slots(), UINT32_MAX))));
}

void check_config(std::string_view text) {
  // It may name other files. Without a slash, plain or escaped, they are in the working folder.
  for (const char* way_out : {"/", "\\u", "\\U", "\\x"}) {
    if (text.find(way_out) != std::string_view::npos) return;
  }
  Config config;
  try {
    config = read_config_file(as_file(text));
  } catch (const InputError& error) {
    refuse(excerpt(error.what()));  // it names files just as they were given
  }
  EXPECT(config.solver_threads >= 1 && config.lease >= 2 * config.refresh);
  EXPECT(config.lease.count() <= kMaxLeaseMs && config.tcp.node_mb_per_s > 0);
  unrefused([&] {
    if (config.profile) config.profile->validate();
    for (const auto& [name, group] : config.groups) {
      check_name("a name", name);
      if (group.profile) group.profile->validate();
    }
  });
}

void check_state(const OperatorChoices& choices) {
  for (const std::string& name : choices.group_names()) {
    unrefused([&] { check_name("a name", name); });
    for (const auto& entry : choices.settings_for(name, {}).layer_policies) {
      EXPECT(entry.first >= 0 && entry.first < kMaxLayers);
    }
  }
}

std::string state_seed() {
  write_choices("state", {.policies = {Policy::kStatic, {{"g", Policy::kTempo}}},
                          .modes = {Mode::kShadow, {{"g", Mode::kOff}}},
                          .frozen = {true, {{"g", false}}},
                          .layer_policies = {{"g", {{3, Policy::kMetro}}}}});
  std::ostringstream text;
  text << std::ifstream("state").rdbuf();
  return text.str();
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string cost = json_text(cost_to_json(kDefaultCost));
  const std::string problem = R"(L{"ranks":2,"phy2log":[0,1,0,-1],"speeds":[1,0.5],"cost":)" + cost;
  const std::string model = R"("hidden_size":8,"num_experts":4,"num_experts_per_tok":2,
    "moe_intermediate_size":4,"num_hidden_layers":3,)";
  write_profile_file("profile", default_profile());
  std::vector<std::string> all{
      R"(C{"logical_count":[[0,0,0],[1,2.5,3e9]],"rank":{"a":[null,true,"b"]}})",
      R"(C{"logical_count":[[[1,2],[3,4]],[[0,0],[0,0]]]})",
      "P" + json_text(profile_to_json(default_profile())),
      "P" + cost,
      problem + R"(,"counts":[5,7],"id":1})",
      problem + R"(,"history":[[5,7],[0,1]]})",
      "M{" + model + R"("first_k_dense_replace":1,"mlp_only_layers":[1],"dtype":"bfloat16"})",
      "M{" + model + R"("moe_layer_freq":[0,1,1],"quantization_config":{"bits":4}})",
      "M{" + model + R"("mlp_layer_types":["dense","sparse","sparse"],
        "quantization_config":{"quant_algo":"x"}})",
      R"(M{"text_config":{)" + model + R"("hybrid_override_pattern":"EME"},"quantization_config":
        {"config_groups":{"a":{"weights":{"num_bits":4,"type":"float"}}}}})",
      "Yinitial_global_assignments:\n  1: &row\n  - 0\n  - 1\n  - 2\n  - 0\n  2: *row\n",
      "S" + state_seed(),
      R"(Tversion = 1
         state = "s"
         log_level = "info"
         mode = "on"
         solver_threads = 2
         refresh_ms = 200
         lease_ms = 1000
         profiles = ["profile"]
         cost = { a = 1, b = 2.5, c = 1, beta = 1e-2 }
         tcp = { listen = "a:1", tls = "off", node_mb_per_s = 4, control = false }
         access = { engines = [7, "@8"], operators = ["*"] }
         [groups.g]
         policy = "token-lp"
         speeds = [1, 0.8]
         profile = "profile")"};
  using enum PlacementFormat;
  for (const PlacementFormat format : {kSglang, kAscend, kTrtllm}) {
    all.push_back((format == kTrtllm ? "Y" : "J") +
                  placement_text({format, 2, {1, 2}, {{0, 1, 2, 0}, {2, 1, 0, -1}}}));
  }
  return all;
}

void check(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  switch (input.front()) {
    case 'C': {
      std::istringstream stream{std::string(text)};
      return check_logical_count(read_logical_count(stream));
    }
    case 'J':
    case 'Y':
      return check_placement(read_placement(input.front() == 'Y', text));
    case 'L':
      return check_problem(parse_problem_line(text));
    case 'M':
      return check_model(read_model_config(as_file(text)));
    case 'P':
      return check_profile(read_profile_file(as_file(text)));
    case 'S':
      return check_state(read_choices(as_file(text)));
    case 'T':
      return check_config(text);
    default:
      return;
  }
}

}  // namespace tempod::fuzz
