#include "daemon/ctl/replay_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "daemon/cli/text_table.h"
#include "daemon/formats/cost_json.h"

namespace tempod {
namespace {

double makespan_of(const ReplayReport& report, Policy policy) {
  return std::ranges::find(report.results, policy, &PolicyResult::policy)->makespan_us;
}

double gain_of(const ReplayReport& report, Policy policy) {
  return gain_over(makespan_of(report, policy_of(report.baseline)), makespan_of(report, policy));
}

std::string verdict(const ReplayReport& report) {
  constexpr double kWorthwhileGain = 0.01;
  const Placement& placement = report.scenario.placements.front();
  if (placement.slots() == placement.experts()) {
    return fmt::format(
        "There is nothing to win: with no redundant slots, every token has only one place to go. "
        "Try --slots {}.",
        default_slots(placement.experts(), placement.ranks()));
  }
  const double gain = gain_of(report, Policy::kTempo);
  const std::string_view baseline = name_of(policy_of(report.baseline));
  if (gain < kWorthwhileGain) {
    return fmt::format(
        "There is little to win here: tempo saves under {:.0f}% of {}'s modelled expert time.",
        100 * kWorthwhileGain, baseline);
  }
  return fmt::format("tempo saves {:.1f}% of {}'s modelled expert time.", 100 * gain, baseline);
}

std::string set_up(const Scenario& scenario) {
  const Workload& workload = *scenario.workload;
  const std::string model = fmt::format("{} layers of {} experts, top-{}", workload.layers(),
                                        workload.experts(), workload.top_k());
  const std::string group =
      fmt::format("{} ranks ({} a node), {} slots placed as EPLB would, {} tokens a rank",
                  workload.ranks(), std::min(scenario.cluster.ranks_per_node, workload.ranks()),
                  scenario.placements.front().slots(), workload.tokens_per_rank());
  const std::string steps = fmt::format(
      "{} judged after {} of warm-up; tables are made every {}, from earlier steps only",
      scenario.judged_steps, kWarmUpSteps, kRefreshBatches);
  const std::string assumed = fmt::to_string(fmt::join(scenario.assumed, "; "));
  return paragraph("Workload  ", workload.description()) + paragraph("Model     ", model) +
         paragraph("Group     ", group) + paragraph("Steps     ", steps) +
         (assumed.empty() ? "" : paragraph("Assumed   ", assumed));
}

}  // namespace

std::string ReplayReport::text() const {
  std::vector<std::vector<std::string>> rows{
      {"policy", "makespan (us)", fmt::format("gain over {}", name_of(policy_of(baseline))),
       "tokens that cross nodes"}};
  for (const PolicyResult& result : results) {
    rows.push_back({std::string(name_of(result.policy)), fmt::format("{:.1f}", result.makespan_us),
                    fmt::format("{:+.1f}%", 100 * gain_of(*this, result.policy)),
                    fmt::format("{:.1f}%", 100 * result.cross_node_share)});
  }
  return fmt::format(
      "{}\n{}\nTimes are modelled, not measured: a layer's slowest rank, on average.\n{}",
      set_up(scenario), text_table(rows), paragraph("", verdict(*this)));
}

std::string ReplayReport::json() const {
  const Workload& workload = *scenario.workload;
  nlohmann::ordered_json object;
  for (const PolicyResult& result : results) {
    auto& entry = object["policies"][std::string(name_of(result.policy))];
    entry["makespan_us"] = result.makespan_us;
    entry["gain"] = gain_of(*this, result.policy);
    entry["cross_node_share"] = result.cross_node_share;
  }
  object["baseline"] = name_of(policy_of(baseline));
  object["verdict"] = verdict(*this);
  object["modelled"] = true;
  object["workload"] = workload.description();
  object["assumed"] = scenario.assumed;
  object["layers"] = workload.layers();
  object["experts"] = workload.experts();
  object["top_k"] = workload.top_k();
  object["ranks"] = workload.ranks();
  object["ranks_per_node"] = scenario.cluster.ranks_per_node;
  object["slots"] = scenario.placements.front().slots();
  object["tokens_per_rank"] = workload.tokens_per_rank();
  object["steps"] = scenario.judged_steps;
  object["cost"] = cost_to_json(scenario.cluster.cost);
  object["speeds"] = scenario.cluster.speeds;
  return object.dump() + "\n";
}

}  // namespace tempod
