// tempoctl replay: every policy on the same routing data, with no daemon.
#include <fmt/core.h>

#include <memory>

#include "daemon/cli/text_table.h"
#include "daemon/ctl/commands.h"
#include "daemon/ctl/profile_flags.h"
#include "daemon/ctl/replay_report.h"
#include "daemon/formats/input_file.h"
#include "proto/common/size_class.h"

namespace tempod {
namespace {

struct ReplayFlags {
  ScenarioOptions scenario;
  ProfileFlags profile;
  std::optional<int> ranks_per_node;
  std::string baseline = "uniform";
  bool synthetic = false;
  bool json = false;
};

Baseline baseline_named(const std::string& name) {
  for (const Baseline baseline : {Baseline::kUniform, Baseline::kNearest}) {
    if (name == name_of(policy_of(baseline))) return baseline;
  }
  refuse("--baseline is ", excerpt(name), "; it must be uniform or nearest");
}

int replay(const ReplayFlags& flags) {
  ScenarioOptions options = flags.scenario;
  if (options.file.empty() != flags.synthetic) {
    refuse("give either FILE, a routed-experts .npy or logical_count JSON, or --synthetic");
  }
  const Baseline baseline = baseline_named(flags.baseline);
  Cluster& cluster = options.cluster;
  const ChosenProfile chosen = flags.profile.choose();
  cluster.cost = chosen.profile.cost_for(size_class_of(options.tokens_per_rank, 1));
  if (chosen.model) options.model_top_k = chosen.model->top_k;
  cluster.ranks_per_node = flags.ranks_per_node.value_or(cluster.ranks_per_node);

  Scenario scenario = make_scenario(options);
  if (!chosen.assumed.empty()) scenario.assumed.push_back(chosen.assumed);
  const Workload& workload = *scenario.workload;
  if (chosen.model &&
      (chosen.model->experts != workload.experts() || chosen.model->top_k != workload.top_k())) {
    scenario.assumed.push_back(
        fmt::format("that this routing stands for the model's, which is top-{} of {} experts",
                    chosen.model->top_k, chosen.model->experts));
  }
  if (!flags.ranks_per_node && options.ranks > cluster.ranks_per_node) {
    scenario.assumed.push_back(fmt::format("{} ranks a node", cluster.ranks_per_node));
  }
  const ReplayReport report{scenario, baseline, evaluate(scenario, baseline)};
  print_report(flags.json ? report.json() : report.text());
  return 0;
}

}  // namespace

Command replay_command() {
  const auto flags = std::make_shared<ReplayFlags>();
  ScenarioOptions& scenario = flags->scenario;
  return {
      .name = "replay",
      .summary = "Compares the policies on recorded routing, in modelled time. Needs no daemon.",
      .example = "tempoctl replay counts.json --ranks 32 --slots 320 --tokens-per-rank 8",
      .options = {{"FILE", "Routed experts (.npy) or logical_count (JSON)", &scenario.file},
                  {"--synthetic", "In place of FILE, a workload of DeepSeek-V3's shape",
                   &flags->synthetic},
                  {"--ranks", "GPUs that hold experts", &scenario.ranks},
                  {"--slots", "Over all ranks (default: experts + max(experts/8, 2*ranks))",
                   &scenario.slots},
                  {"--tokens-per-rank", "Tokens that each rank routes in a step",
                   &scenario.tokens_per_rank},
                  flags->profile.cost_option(),
                  flags->profile.model_option(),
                  flags->profile.gpu_option(),
                  {"--top-k", "Experts that a token picks (default: a .npy's or --model's, else 8)",
                   &scenario.top_k},
                  {"--experts", "Experts in a .npy; ids from here up are padding",
                   &scenario.experts},
                  {"--ranks-per-node", "GPUs in a node (default: 8)", &flags->ranks_per_node},
                  {"--speeds", "A speed factor for each rank, as in 1,1,0.8,1",
                   &scenario.cluster.speeds},
                  {"--baseline", "The engine's own split: uniform or nearest", &flags->baseline},
                  {"--steps", "Steps to judge, after the warm-up", &scenario.judged_steps},
                  {"--json", "Print one JSON object", &flags->json}},
      .run = [flags] { return replay(*flags); }};
}

}  // namespace tempod
