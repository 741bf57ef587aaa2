#include "daemon/ctl/replay/report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "daemon/cli/text_table.h"
#include "daemon/formats/cost_json.h"
#include "daemon/formats/output_file.h"

namespace tempod {
namespace {

double gain_of(const ReplayReport& report, Policy policy) {
  return gain_over(report.of(policy_of(report.chosen.baseline)).makespan_us,
                   report.of(policy).makespan_us);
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
  const std::string_view baseline = name_of(policy_of(report.chosen.baseline));
  if (gain < kWorthwhileGain) {
    return fmt::format(
        "There is little to win here: tempo saves under {:.0f}% of {}'s modelled expert time.",
        100 * kWorthwhileGain, baseline);
  }
  return fmt::format("tempo saves {:.1f}% of {}'s modelled expert time.", 100 * gain, baseline);
}

std::string set_up(const ChosenSetup& chosen, const Scenario& scenario) {
  const Workload& workload = *scenario.workload;
  const std::string group =
      fmt::format("{}, {} tokens a rank", chosen.group_text(), workload.tokens_per_rank());
  const std::string steps = fmt::format(
      "{} judged after {} of warm-up; tables are made every {}, from earlier steps only",
      scenario.judged_steps, kWarmUpSteps, kRefreshBatches);
  return paragraph("Workload  ", workload.description()) +
         paragraph("Model     ", chosen.model_text()) + paragraph("Group     ", group) +
         paragraph("Steps     ", steps) + assumed_paragraph(scenario.assumed);
}

}  // namespace

const PolicyResult& ReplayReport::of(Policy policy) const {
  return *std::ranges::find(results, policy, &PolicyResult::policy);
}

std::string ReplayReport::text() const {
  std::vector<std::vector<std::string>> rows{
      {"policy", "makespan (us)", fmt::format("gain over {}", name_of(policy_of(chosen.baseline))),
       "tokens that cross nodes"}};
  for (const PolicyResult& result : results) {
    rows.push_back({std::string(name_of(result.policy)), fmt::format("{:.1f}", result.makespan_us),
                    fmt::format("{:+.1f}%", in_percent(gain_of(*this, result.policy))),
                    fmt::format("{:.1f}%", 100 * result.cross_node_share)});
  }
  return fmt::format(
             "{}\n{}\nTimes are modelled, not measured: a layer's slowest rank, on average.\n{}",
             set_up(chosen, scenario), text_table(rows), paragraph("", verdict(*this))) +
         (bars ? "\n" + bars->text() : "");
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
  object["verdict"] = verdict(*this);
  object["workload"] = workload.description();
  object["tokens_per_rank"] = workload.tokens_per_rank();
  object["cost"] = cost_to_json(scenario.cluster.cost);
  chosen.describe(object);
  if (bars) object["bars"] = bars->json();
  return json_text(object);
}

}  // namespace tempod
