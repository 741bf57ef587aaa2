// tempoctl profile: the cost profile that tempod would choose for a model, or the shipped ones.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <memory>

#include "daemon/ctl/offline/commands.h"
#include "daemon/ctl/offline/profile_flags.h"
#include "daemon/ctl/offline/profile_text.h"
#include "daemon/ctl/text/text_table.h"
#include "daemon/formats/model_config.h"
#include "daemon/formats/output_file.h"
#include "daemon/formats/profile_json.h"
#include "daemon/formats/shipped_profiles.h"
#include "daemon/model/gpu.h"
#include "proto/base/error.h"

namespace tempod::inline ctl {
namespace {

struct Flags {
  std::string model_file;
  std::string gpu;
  ModelOverrides overrides;
  std::string output_file;
  bool json = false;
};

std::string shipped_json() {
  nlohmann::ordered_json object;
  for (const Profile& profile : shipped_profiles()) {
    object["profiles"].push_back(profile_to_json(profile));
  }
  return json_text(object);
}

std::string shipped_text() {
  std::vector<std::vector<std::string>> rows{{"profile", "origin", "GPU", "experts", "b", "beta"}};
  for (const Profile& profile : shipped_profiles()) {
    const Gpu* gpu = find_gpu(profile.hardware.gpu);
    rows.push_back({profile.name, std::string(name_of(profile.origin)),
                    std::string(gpu != nullptr ? gpu->name : "unknown"),
                    fmt::format("{} x {}", profile.hardware.hidden, profile.hardware.ffn),
                    fmt::format("{:g}", profile.cost_for(0).b),
                    fmt::format("{:g}", profile.cost_for(0).beta)});
  }
  return text_table(rows, 3) +
         "\nb is microseconds for an active expert, and beta for a token.\n"
         "For any other model or GPU: tempoctl profile --model config.json --gpu NAME\n";
}

nlohmann::ordered_json model_json(const ModelConfig& model) {
  std::vector<int> dense_layers;
  for (int layer = 0; layer < std::ssize(model.dense); ++layer) {
    if (model.dense[layer]) dense_layers.push_back(layer);
  }
  return {{"experts", model.experts},       {"top_k", model.top_k},
          {"hidden", model.hidden},         {"ffn", model.ffn},
          {"moe_layers", model.moe_layers}, {"dense_layers", dense_layers},
          {"dtype", model.dtype},           {"matrices", model.matrices}};
}

std::string choose(const Flags& flags) {
  const ModelConfig model = read_model_config(flags.model_file, flags.overrides);
  refuse_overwriting(flags.output_file, model_config_file(flags.model_file));
  Hardware hardware = model.hardware();
  hardware.gpu = flags.gpu;
  hardware.validate();
  const ProfileChoice choice = choose_for_model(model, hardware);
  if (!flags.output_file.empty()) write_profile_file(flags.output_file, choice.profile);

  if (flags.json) {
    nlohmann::ordered_json object{{"profile", profile_to_json(choice.profile)},
                                  {"model", model_json(model)},
                                  {"warnings", nlohmann::json::array()}};
    if (!choice.warning.empty()) object["warnings"].push_back(choice.warning);
    return json_text(object);
  }
  std::string notes = choice.warning.empty() ? "" : paragraph("Warning   ", choice.warning);
  if (!flags.output_file.empty()) notes += "Wrote     " + printable(flags.output_file) + "\n";
  return fmt::format("Model     {} MoE layers of {} experts, top-{}\n{}{}", model.moe_layers,
                     model.experts, model.top_k, profile_text(choice.profile),
                     notes.empty() ? "" : "\n" + notes);
}

int show(const Flags& flags) {
  if (!flags.model_file.empty()) {
    print_report(choose(flags));
  } else if (flags.gpu.empty() && flags.overrides.dtype.empty() && flags.output_file.empty()) {
    print_report(flags.json ? shipped_json() : shipped_text());
  } else {
    refuse("--gpu, --dtype and --output choose a profile for a model; add --model config.json");
  }
  return 0;
}

}  // namespace

Command profile_command() {
  const auto flags = std::make_shared<Flags>();
  return {
      .name = "profile",
      .summary = "Shows the shipped or estimated cost profile for a model, or lists the shipped.",
      .example = "tempoctl profile --model config.json --gpu H200 --output estimate.json",
      .options = {{"--model", "The model's config.json, or its folder", &flags->model_file},
                  {"--gpu", "The GPU, as nvidia-smi names it or as in H200", &flags->gpu},
                  {"--dtype", "The weights' data type (default: --model's)",
                   &flags->overrides.dtype},
                  {"--model-override", kModelOverrideHelp, &flags->overrides.keys},
                  {"--output", "Write the profile here", &flags->output_file},
                  {"--json", "Print one JSON object", &flags->json}},
      .run = [flags] { return show(*flags); }};
}

}  // namespace tempod::inline ctl
