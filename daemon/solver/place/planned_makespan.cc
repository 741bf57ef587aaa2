#include "daemon/solver/place/planned_makespan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "daemon/solver/place/drift.h"

namespace tempod::inline solver {
namespace {

constexpr double kLeastUs = 1e-9;

double square(double x) { return x * x; }

// The k at which the log-sum-exp bound on a maximum of normal variables is tightest.
double sharpness_for(const MeanRank& mean, int ranks, const Cost& cost) {
  constexpr double kLeastDeviation = 0.02;
  const double deviations = std::sqrt(2 * std::log(ranks + 1));
  const double temperature_us =
      std::numbers::ln2 * std::max(mean.deviation_us, kLeastDeviation * mean.us) / deviations;
  return 1 / std::max({temperature_us, cost.b / RankMoments::kMostBits, cost.token_slope_us()});
}

}  // namespace

MeanRank::MeanRank(std::span<const double> fractions, const PlaceGoal& goal, const BatchSize& size,
                   double drift)
    : tokens(goal.picks(size) / goal.ranks) {
  const Cost& cost = size.cost;
  const double sigma = drift * kDriftSigma;
  double memory_us = 0;
  double memory_variance = 0;
  double token_variance = 0;
  for (const double part : fractions) {
    const double rate = goal.picks(size) * part;
    const double active = -std::expm1(-rate);
    const double later_tiles = cost.mean_later_tiles(rate);
    memory_us += memory_added(cost, active, later_tiles) / goal.ranks;
    memory_variance += square(cost.b) * active * (1 - active) +
                       square(cost.b2) * (square(sigma * later_tiles) + std::min(later_tiles, 0.2));
    token_variance += rate + square(sigma * rate);
  }
  us = std::max(rank_time(cost, memory_us, tokens), kLeastUs);
  const bool memory_bound = memory_line(cost, memory_us) >= us;
  const double variance =
      memory_bound ? memory_variance : square(cost.token_slope_us()) * token_variance;
  deviation_us = std::sqrt(variance / goal.ranks);
}

PlannedMakespan::PlannedMakespan(std::span<const double> fractions, const PlaceGoal& goal,
                                 const BatchSize& size, InUse bit, double drift)
    : bit_(bit),
      drift_(drift),
      mean_(fractions, goal, size, drift),
      sharpness_(sharpness_for(mean_, goal.ranks, size.cost)),
      moments_(size.cost, sharpness_),
      known_loads_(fractions.size()) {
  for (const double part : expected_fractions(fractions, drift))
    rates_.push_back(goal.picks(size) * part);
}

PlannedMakespan::SlotLoad PlannedMakespan::slot_load_at(double rate) const {
  // Quadrature weights at -2 to 2 standard deviations. The far tail would outweigh all else.
  constexpr std::array kChances{0.055, 0.244, 0.402, 0.244, 0.055};
  const auto bits_at = [&](int point) {
    const SlotMoment moment =
        moments_.slot_memory<VarianceSource::kBoth>(rate * drift_factor(point - 2, drift_));
    return moment.bits + std::log2(moment.factor);
  };
  const double top = bits_at(kChances.size() - 1);
  double mean = 0;
  for (int point = 0; point < std::ssize(kChances); ++point) {
    mean += kChances[point] * std::exp2(bits_at(point) - top);
  }
  const double sigma = drift_ * kDriftSigma;
  const double slope = std::max(moments_.compute_slope, moments_.traffic_slope);
  const double surplus = std::min(std::numbers::ln2 / 2 * slope * sigma * rate, 2.0) * sigma;
  return {static_cast<float>(top + std::log2(mean)), static_cast<float>(rate * (1 + surplus))};
}

PlannedMakespan::SlotLoad PlannedMakespan::slot_load_of(int expert, int sharers) {
  std::vector<SlotLoad>& known = known_loads_[expert];
  while (std::ssize(known) < sharers)
    known.push_back(slot_load_at(rates_[expert] / (known.size() + 1)));
  return known[sharers - 1];
}

float PlannedMakespan::weight_of(SlotLoad load) const {
  return fast_exp2(moments_.idle + load.memory_bits - level_) +
         fast_exp2(moments_.by_tokens(load.tokens) - level_);
}

void PlannedMakespan::load(const Layout& layout) {
  slots_.assign(layout.slots(), {});
  ranks_.assign(layout.ranks(), {});
  for (int expert = 0; expert < std::ssize(rates_); ++expert) update(layout, expert);
  level_ = 0;
  for (const auto& [load, weight] : ranks_) {
    level_ = std::max({level_, moments_.idle + load.memory_bits, moments_.by_tokens(load.tokens)});
  }
  total_ = 0;
  for (Rank& rank : ranks_) total_ += rank.weight = weight_of(rank.load);
  keep();
}

void PlannedMakespan::update(const Layout& layout, int expert) {
  const auto in_use = [&](int slot) { return (layout.at(slot).in_use & bit_) == bit_; };
  const SlotLoad shared =
      slot_load_of(expert, std::ranges::count_if(layout.slots_of(expert), in_use));
  for (const int slot : layout.slots_of(expert)) {
    const SlotLoad now = in_use(slot) ? shared : SlotLoad{};
    const SlotLoad was = slots_[slot];
    if (now.tokens == was.tokens) continue;
    Rank& rank = ranks_[layout.rank_of(slot)];
    old_slots_.emplace_back(slot, was);
    old_ranks_.emplace_back(layout.rank_of(slot), rank);
    slots_[slot] = now;
    rank.load.memory_bits += now.memory_bits - was.memory_bits;
    rank.load.tokens += now.tokens - was.tokens;
    total_ -= rank.weight;
    total_ += rank.weight = weight_of(rank.load);
  }
}

void PlannedMakespan::keep() {
  kept_total_ = total_;
  old_slots_.clear();
  old_ranks_.clear();
}

void PlannedMakespan::undo() {
  for (auto i = old_slots_.size(); i-- > 0;) {
    slots_[old_slots_[i].first] = old_slots_[i].second;
    ranks_[old_ranks_[i].first] = old_ranks_[i].second;
  }
  total_ = kept_total_;
  keep();
}

double PlannedMakespan::value() const {
  return (level_ + std::log2(std::max(total_, 1e-6))) / (sharpness_ * mean_.us);
}

}  // namespace tempod::inline solver
