#include "daemon/server/core/experiment.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace tempod::inline server {
namespace {

constexpr int kDefaultSpellMs = 1000;
constexpr std::size_t kMaxOpenSteps = 256;
constexpr std::size_t kMaxOpenSpells = 3;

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
      policies_{
          policy_or(request.first(), policy_of(group.shape.baseline)),
          policy_or(request.second(), tables.can_search() ? Policy::kSameStep : Policy::kTempo)},
      spell_length_(spell_length_of(request.spell_ms())),
      random_(request.seed()),
      second_leads_(random_() % 2 == 1) {
  if (policies_[0] == policies_[1]) {
    refuse("both policies are ", name_of(policies_[0]), "; name two that differ");
  }
  if (has(Policy::kSameStep) && !tables_.can_search()) {
    refuse(
        "the group cannot use same-step, which needs ranks that all hold the same tokens and "
        "agree on them; see `tempoctl status`");
  }
  tables_.begin_turns(policies_);
  spdlog::info("{} and {} take turns in group {}", name_of(policies_[0]), name_of(policies_[1]),
               group_.group);
}

Experiment::~Experiment() {
  tables_.end_turns();
  spdlog::info("the experiment in group {} has ended", group_.group);
}

void Experiment::on_time(const StepTime& time, int reporters) {
  const auto spell = std::find_if(spells_.rbegin(), spells_.rend(), [&](const Spell& each) {
    return each.first_version <= time.version;
  });
  if (spell == spells_.rend()) return;
  OpenStep& step = spell->open[time.step];
  step.slowest_ns = std::max(step.slowest_ns, time.nanoseconds);
  if (++step.reports >= reporters) {
    Sums& sums = spell->sums[size_class_of(time.group_tokens, group_.shape.ranks)];
    ++sums.steps;
    sums.nanoseconds += static_cast<double>(step.slowest_ns);
    sums.group_tokens += static_cast<double>(time.group_tokens);
    spell->open.erase(time.step);
  } else if (spell->open.size() > kMaxOpenSteps) {
    spell->open.erase(spell->open.begin());
  }
}

// Ranks send their times in order, so a spell is whole once the next has a step.
bool Experiment::advance(Clock::time_point now) {
  if (now >= turn_end_) begin_spell(now);
  while (spells_.size() > kMaxOpenSpells || (spells_.size() > 1 && !spells_[1].sums.empty())) {
    if (!report(spells_.front())) return false;
    spells_.pop_front();
  }
  return true;
}

// The last spell goes on until the next one's tables are solved.
void Experiment::begin_spell(Clock::time_point now) {
  if (!spells_.empty()) {
    spells_.back().tables.Clear();
    tables_.describe(spells_.back().tables);
  }
  const bool second = second_leads_ == (begun_ % 2 == 0);
  const auto version = tables_.give_turn(policies_[second]);
  if (!version) return;
  spells_.push_back({.pair = begun_ / 2, .second = second, .first_version = *version});
  turn_end_ = now + spell_length_;
  if (++begun_ % 2 == 0) second_leads_ = random_() % 2 == 1;
}

bool Experiment::report(const Spell& spell) const {
  v1::Spell shown;
  shown.set_group(group_.group);
  shown.set_pair(spell.pair);
  shown.set_second(spell.second);
  shown.set_policy(std::string(name_of(policies_[spell.second])));
  for (const auto& [size_class, sums] : spell.sums) {
    v1::SpellSteps& steps = *shown.add_steps();
    steps.set_least_tokens_per_rank(least_tokens_per_rank(size_class));
    steps.set_steps(sums.steps);
    steps.set_mean_us(sums.nanoseconds / 1000 / sums.steps);
    steps.set_mean_group_tokens(sums.group_tokens / sums.steps);
    for (const v1::SizeClassStatus& modelled : spell.tables.size_classes()) {
      if (modelled.least_tokens_per_rank() != steps.least_tokens_per_rank()) continue;
      steps.set_makespan_us(modelled.makespan_us());
      steps.set_baseline_us(modelled.baseline_us());
    }
  }
  return reader_.on_spell(shown);
}

}  // namespace tempod::inline server
