#include "daemon/server/core/experiment.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace tempod::inline server {
namespace {

constexpr int kDefaultPeriodMs = 1000;
constexpr std::size_t kMaxOpenSteps = 256;
constexpr std::size_t kMaxOpenPeriods = 3;

Policy policy_or(const std::string& name, Policy otherwise) {
  return name.empty() ? otherwise : parse_policy(name);
}

std::chrono::milliseconds period_length_of(int spell_ms) {
  if (spell_ms == 0) spell_ms = kDefaultPeriodMs;
  require_range("spell_ms", spell_ms, 50, 60'000);
  return std::chrono::milliseconds(spell_ms);
}

}  // namespace

Experiment::Experiment(const v1::ExperimentRequest& request, const Hello& group,
                       GroupTables& tables, PeriodSink& sink)
    : group_(group),
      tables_(tables),
      sink_(sink),
      policies_{
          policy_or(request.first(), policy_of(group.shape.baseline)),
          policy_or(request.second(), tables.can_search() ? Policy::kSameStep : Policy::kTempo)},
      period_length_(period_length_of(request.spell_ms())),
      random_(request.seed()),
      second_goes_first_(random_() % 2 == 1) {
  if (policies_[0] == policies_[1]) {
    refuse("both policies are ", name_of(policies_[0]), "; name two that differ");
  }
  if (has(Policy::kSameStep) && !tables_.can_search()) {
    refuse(
        "the group cannot use same-step, which needs ranks that all hold the same tokens and "
        "agree on them; see `tempoctl status`");
  }
  tables_.begin_experiment(policies_);
  spdlog::info("{} and {} take turns in group {}", name_of(policies_[0]), name_of(policies_[1]),
               group_.group);
}

Experiment::~Experiment() {
  tables_.end_experiment();
  spdlog::info("the experiment in group {} has ended", group_.group);
}

void Experiment::on_time(const StepTime& time, int reporters) {
  const auto period = std::find_if(periods_.rbegin(), periods_.rend(), [&](const Period& each) {
    return each.first_version <= time.version;
  });
  if (period == periods_.rend()) return;
  OpenStep& step = period->open[time.step];
  step.slowest_ns = std::max(step.slowest_ns, time.nanoseconds);
  if (++step.reports >= reporters) {
    Sums& sums = period->sums[size_class_of(time.group_tokens, group_.shape.ranks)];
    ++sums.steps;
    sums.nanoseconds += static_cast<double>(step.slowest_ns);
    sums.group_tokens += static_cast<double>(time.group_tokens);
    period->open.erase(time.step);
  } else if (period->open.size() > kMaxOpenSteps) {
    period->open.erase(period->open.begin());
  }
}

// Ranks send their times in order, so a period is complete once the next one has a step.
bool Experiment::advance(Clock::time_point now) {
  if (now >= period_end_) begin_period(now);
  while (periods_.size() > kMaxOpenPeriods || (periods_.size() > 1 && !periods_[1].sums.empty())) {
    if (!report(periods_.front())) return false;
    periods_.pop_front();
  }
  return true;
}

// The current period continues until the next one's tables are solved.
void Experiment::begin_period(Clock::time_point now) {
  if (!periods_.empty()) {
    periods_.back().tables.Clear();
    tables_.describe(periods_.back().tables, GroupTables::Times::kExpected);
  }
  const bool second = second_goes_first_ == (periods_begun_ % 2 == 0);
  const auto version = tables_.switch_experiment_to(policies_[second]);
  if (!version) return;
  periods_.push_back({.pair = periods_begun_ / 2, .second = second, .first_version = *version});
  period_end_ = now + period_length_;
  if (++periods_begun_ % 2 == 0) second_goes_first_ = random_() % 2 == 1;
}

bool Experiment::report(const Period& period) const {
  v1::Spell shown;
  shown.set_group(group_.group);
  shown.set_pair(period.pair);
  shown.set_second(period.second);
  shown.set_policy(std::string(name_of(policies_[period.second])));
  for (const auto& [size_class, sums] : period.sums) {
    v1::SpellSteps& steps = *shown.add_steps();
    steps.set_least_tokens_per_rank(least_tokens_per_rank(size_class));
    steps.set_steps(sums.steps);
    steps.set_mean_us(sums.nanoseconds / 1000 / sums.steps);
    steps.set_mean_group_tokens(sums.group_tokens / sums.steps);
    for (const v1::SizeClassStatus& modelled : period.tables.size_classes()) {
      if (modelled.least_tokens_per_rank() != steps.least_tokens_per_rank()) continue;
      steps.set_makespan_us(modelled.makespan_us());
      steps.set_baseline_us(modelled.baseline_us());
    }
  }
  return sink_.on_period(shown);
}

}  // namespace tempod::inline server
