// The whole loop on one machine: engines, client, kernel, tempod and tempoctl.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <iostream>

#include "daemon/cli/command_line.h"
#include "daemon/cli/text_table.h"
#include "daemon/replay/evaluate.h"
#include "demo/deployment.h"
#include "demo/engine.h"

namespace tempod {
namespace {

constexpr int kMaxDemoRanks = 64;

// Every policy gets the same batches, on replay's schedule. The switch comes after the warm-up has
// filled the history anew, so no table has seen a batch that it is judged on.
double judge(Deployment& deployment, Policy policy, int judged_steps) {
  for (int batch = 0; batch < kWarmUpSteps; ++batch) deployment.play(batch);
  deployment.switch_to(policy);
  double sum_us = 0;
  for (int batch = 0; batch < judged_steps; ++batch)
    sum_us += deployment.play(kWarmUpSteps + batch);
  return sum_us / judged_steps;
}

std::string introduction(const Scenario& scenario, const std::string& transport,
                         const std::string& device) {
  const Workload& workload = *scenario.workload;
  std::vector<std::string> assumed = scenario.assumed;
  assumed.emplace_back("the cost of DeepSeek-V3 in fp8");
  return text_table(
      {{"workload", workload.description()},
       {"shape", fmt::format("{} layers, top-{} of {} experts in {} slots, {} tokens a rank",
                             workload.layers(), workload.top_k(), workload.experts(),
                             scenario.placements.front().slots(), workload.tokens_per_rank())},
       {"running", fmt::format("tempod and {} engine processes, over {}, routing on {}",
                               workload.ranks(), transport == "shm" ? "shared memory" : "gRPC",
                               device == "cuda" ? "the GPU" : "the CPU (no GPU found)")},
       {"assumed", fmt::to_string(fmt::join(assumed, "; "))}},
      2);
}

int run_demo(const DemoSettings& settings, const std::vector<std::string>& flags) {
  if (settings.transport != "shm" && settings.transport != "grpc") {
    refuse("there is no transport \"", settings.transport, "\"; choose shm or grpc");
  }
  require_range("--ranks", settings.scenario.ranks, 1, kMaxDemoRanks);
  const Scenario scenario = make_scenario(settings.scenario);
  const std::vector<PolicyResult> replayed = evaluate(scenario);
  Deployment deployment(scenario, flags);

  std::ostream silence(nullptr);
  std::ostream& text = settings.json ? silence : std::cout;
  constexpr const char* kRow = "{:<12}{:>12}{:>15}{:>14}\n";
  text << introduction(scenario, settings.transport, deployment.device())
       << "\nModelled time of a layer's slowest rank, from the slots that the kernel picked:\n\n"
       << fmt::format(kRow, "POLICY", "MAKESPAN", "OVER UNIFORM", "REPLAY SAYS") << std::flush;
  nlohmann::ordered_json result{{"workload", scenario.workload->description()},
                                {"transport", settings.transport},
                                {"device", deployment.device()}};
  static_assert(kPolicies.front() == Policy::kUniform);
  double uniform_us = 0;
  for (const PolicyResult& offline : replayed) {
    const double live_us = judge(deployment, offline.policy, scenario.judged_steps);
    if (offline.policy == Policy::kUniform) uniform_us = live_us;
    const auto change = [](double baseline_us, double us) {
      return fmt::format("{:+.1f}%", 100 * (us / baseline_us - 1));
    };
    const std::string name(name_of(offline.policy));
    text << fmt::format(kRow, name, fmt::format("{:.1f} us", live_us), change(uniform_us, live_us),
                        change(replayed.front().makespan_us, offline.makespan_us))
         << std::flush;
    result["policies"][name] = {{"makespan_us", live_us},
                                {"replay_makespan_us", offline.makespan_us}};
  }
  text << "\n$ tempoctl status\n" << deployment.tempoctl({"status"});
  deployment.stop();
  if (settings.json) {
    std::cout << result.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace tempod

int main(int argc, char** argv) {
  using namespace tempod;
  DemoSettings settings;
  ScenarioOptions& scenario = settings.scenario;
  return run_command_line(
      {.name = "tempod-demo",
       .summary = "Routes a workload through a real tempod and client, under each policy in turn.",
       .example = "tempod-demo --trace counts.json --transport grpc --tokens-per-rank 8",
       .options = {{"--trace",
                    "Routed experts (.npy) or logical_count (JSON, .pt); default: synthetic",
                    &scenario.file},
                   {"--transport", "shm or grpc", &settings.transport},
                   {"--ranks", "Engine processes", &scenario.ranks},
                   {"--slots", "Over all ranks (default: as in tempoctl replay)", &scenario.slots},
                   {"--tokens-per-rank", "Tokens that each rank routes in a step",
                    &scenario.tokens_per_rank},
                   {"--top-k", "Experts that a token picks (default: a .npy's own, else 8)",
                    &scenario.top_k},
                   {"--experts", "Experts in a .npy; ids from here up are padding",
                    &scenario.experts},
                   {"--steps", "Steps to judge for each policy", &scenario.judged_steps},
                   {"--json", "Print one JSON object", &settings.json},
                   {"--engine-rank", "Internal: be one of the engines", &settings.engine_rank},
                   {"--socket", "Internal: where an engine finds tempod", &settings.socket}},
       .run =
           [&] {
             return settings.engine_rank ? run_engine(settings)
                                         : run_demo(settings, {argv + 1, argv + argc});
           }},
      argc, argv);
}
