#include "daemon/server/core/experiment.h"

#include <spdlog/spdlog.h>

namespace tempod {
namespace {

constexpr int kDefaultSpellMs = 1000;
constexpr std::size_t kMaxOpenSteps = 256;

Policy policy_or(const std::string& name, Policy otherwise) {
  return name.empty() ? otherwise : parse_policy(name);
}

std::chrono::milliseconds spell_length_of(int spell_ms) {
  if (spell_ms == 0) spell_ms = kDefaultSpellMs;
  require_range("spell_ms", spell_ms, 50, 60'000);
  return std::chrono::milliseconds(spell_ms);
}

}  // namespace

Experiment::Experiment(const v1::ExperimentRequest& request, const Hello& group, TableBoard& tables,
                       SpellReader& reader)
    : group_(group),
      tables_(tables),
      reader_(reader),
      policies_{policy_or(request.first(), policy_of(group.shape.baseline)),
                policy_or(request.second(), Policy::kTempo)},
      spell_length_(spell_length_of(request.spell_ms())),
      random_(request.seed()),
      second_leads_(random_() % 2 == 1) {
  tables_.begin_turns(policies_);
  spdlog::info("{} and {} take turns in group {}", name_of(policies_[0]), name_of(policies_[1]),
               group_.group);
}

Experiment::~Experiment() {
  tables_.end_turns();
  spdlog::info("the experiment in group {} has ended", group_.group);
}

void Experiment::on_time(const StepTime& time, int reporters) {
  if (!spell_ || time.version < spell_->first_version) return;
  OpenStep& step = spell_->open[time.step];
  step.slowest_ns = std::max(step.slowest_ns, time.nanoseconds);
  if (++step.reports >= reporters) {
    Sums& sums = spell_->sums[size_class_of(time.group_tokens, group_.shape.ranks)];
    ++sums.steps;
    sums.nanoseconds += static_cast<double>(step.slowest_ns);
    sums.group_tokens += static_cast<double>(time.group_tokens);
    spell_->open.erase(time.step);
  } else if (spell_->open.size() > kMaxOpenSteps) {
    spell_->open.erase(spell_->open.begin());
  }
}

bool Experiment::advance(Clock::time_point now) {
  if (spell_ && now < spell_->end) return true;
  if (spell_) {
    if (!report(*spell_)) return false;
    spell_.reset();
    if (++spells_ % 2 == 0) second_leads_ = random_() % 2 == 1;
  }
  if (const auto version = tables_.give_turn(policies_[is_seconds_turn()])) {
    spell_ = Spell{*version, now + spell_length_};
  }
  return true;
}

bool Experiment::report(const Spell& spell) const {
  v1::Spell shown;
  shown.set_group(group_.group);
  shown.set_pair(spells_ / 2);
  shown.set_second(is_seconds_turn());
  shown.set_policy(std::string(name_of(policies_[is_seconds_turn()])));
  for (const auto& [size_class, sums] : spell.sums) {
    v1::SpellSteps& steps = *shown.add_steps();
    steps.set_least_tokens_per_rank(least_tokens_per_rank(size_class));
    steps.set_steps(sums.steps);
    steps.set_mean_us(sums.nanoseconds / 1000 / sums.steps);
    steps.set_mean_group_tokens(sums.group_tokens / sums.steps);
  }
  return reader_.on_spell(shown);
}

}  // namespace tempod
