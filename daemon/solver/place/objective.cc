#include "daemon/solver/place/objective.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/model/cost.h"

namespace tempod::inline solver {
namespace {

// The weight of the engine's even split in the objective, since ranks fall back on it. At small
// sizes a higher weight would replicate idle experts, which gives dispatch little to gain.
constexpr double kEvenSplitWhenLarge = 0.2;
constexpr double kEvenSplitWhenSmall = 0.07;
// Drift strengths. They are below 1 since dispatch absorbs part of the drift.
constexpr double kPlannedDrift = 0.5;
constexpr double kEvenSplitDrift = 0.3;
// The most that one change is likely to take off the peak, times the ranks. A
// change that would need more is not simulated.
constexpr double kMostPeakGain = 0.03;

// Whether a rank with these tokens, in all of its slots, spends little on activating them.
bool is_large(const Cost& cost, int slots, std::int64_t tokens) {
  constexpr int kManyTiles = 4;
  const std::int64_t active = std::min<std::int64_t>(slots, tokens);
  const std::int64_t tiles = std::max(active, tokens / cost.tile + active / 2);
  return tiles > kManyTiles * active ||
         token_time(cost, tokens) > memory_line(cost, cost.memory_us({active, tokens, tiles}));
}

// Calls `visit` for each expert that comes or goes, perhaps twice.
template <typename Visit>
void for_experts(const Change& change, const Change& undo, const Visit& visit) {
  const auto expert_of = [](const Change::Edit& edit) { return edit.replica.expert; };
  for (const Change::Edit& edit : change.edits()) visit(expert_of(edit));
  for (const Change::Edit& edit : undo.edits()) {
    if (std::ranges::count(change.edits(), expert_of(edit), expert_of) == 0) visit(expert_of(edit));
  }
}

}  // namespace

Objective::Objective(std::span<const double> fractions, const PlaceGoal& goal, const Layout& start)
    : layout_(start), peak_(fractions, goal.ranks, goal.slots) {
  load(start);
  const double peak = peak_.of_block(layout_, 0);
  const double weight = 1.0 / goal.sizes.size();
  for (const BatchSize& size : goal.sizes) {
    const MeanRank mean(fractions, goal, size, 0);
    const bool large = is_large(size.cost, layout_.width(), std::llround(peak * mean.tokens));
    const double even = weight * (large ? kEvenSplitWhenLarge : kEvenSplitWhenSmall);
    terms_.push_back({{fractions, goal, size, 0, kEvenSplitDrift}, even});
    if (large) {
      peak_weight_ += (weight - even) * size.cost.marginal_token_us() * mean.tokens / mean.us;
    } else {
      small_sizes_.push_back(1 << small_sizes_.size());
      terms_.push_back(
          {{fractions, goal, size, small_sizes_.back(), kPlannedDrift}, weight - even});
    }
  }
}

void Objective::load(const Layout& layout) {
  layout_ = layout;
  for (int rank = 0; rank < layout_.ranks(); ++rank) peak_.update(layout_, rank);
}

double Objective::recompute(int draw) {
  for (Term& term : terms_) term.makespan.load(layout_);
  planned_value_ = planned_value();
  peak_.draw(draw);
  for (int block = 0; peak_weight_ > 0 && block < PeakLoad::kBlocks; ++block) {
    peaks_[block] = peak_.of_block(layout_, block);
  }
  return planned_value_ +
         peak_weight_ * std::accumulate(peaks_.begin(), peaks_.end(), 0.0) / PeakLoad::kBlocks;
}

double Objective::planned_value() const {
  double value = 0;
  for (const Term& term : terms_) value += term.weight * term.makespan.value();
  return value;
}

void Objective::update_peak(const Change& change, const Change& undo) {
  for_experts(change, undo, [&](int expert) {
    for (const int slot : layout_.slots_of(expert)) peak_.update(layout_, layout_.rank_of(slot));
  });
}

// Stops early: most changes are bad, so a change must be within the allowance after every block.
bool Objective::peak_rises_less_than(double allowance) {
  if (allowance < -kMostPeakGain / layout_.ranks()) return false;
  std::int64_t block_work = layout_.ranks();
  for (const int expert : layout_.replicated()) {
    const auto replicas = std::ssize(layout_.slots_of(expert));
    block_work += 3 * (replicas == 2 ? 1 : replicas);
  }
  first_block_ = (first_block_ + 1) % PeakLoad::kBlocks;
  auto peaks = peaks_;
  double rise = 0;
  for (int done = 1; done <= PeakLoad::kBlocks; ++done) {
    const int block = (first_block_ + done) % PeakLoad::kBlocks;
    peaks[block] = peak_.of_block(layout_, block);
    work_ += block_work;
    rise += peaks[block] - peaks_[block];
    if (rise >= allowance * done) return false;
  }
  peaks_ = peaks;
  return true;
}

bool Objective::try_change(const Change& change, double allowance) {
  const Change undo = layout_.apply(change);
  bool moves_an_expert = false;
  for (const auto& [slot, replica] : undo.edits()) {
    moves_an_expert |= layout_.at(slot).expert != replica.expert;
  }
  for_experts(change, undo, [&](int expert) {
    for (Term& term : terms_) term.makespan.update(layout_, expert);
    work_ += std::ssize(terms_) * (2 + std::ssize(layout_.slots_of(expert)));
  });
  const double value = planned_value();
  allowance -= value - planned_value_;

  const bool simulates = moves_an_expert && peak_weight_ > 0;
  if (simulates) update_peak(change, undo);
  const bool is_kept = simulates ? peak_rises_less_than(allowance / peak_weight_) : allowance > 0;
  if (is_kept) {
    planned_value_ = value;
    for (Term& term : terms_) term.makespan.keep();
    return true;
  }
  layout_.apply(undo);
  for (Term& term : terms_) term.makespan.undo();
  if (simulates) update_peak(change, undo);
  return false;
}

}  // namespace tempod::inline solver
