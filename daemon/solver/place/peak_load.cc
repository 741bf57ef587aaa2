#include "daemon/solver/place/peak_load.h"

#include <cmath>
#include <utility>

#include "daemon/solver/math/fast_math.h"
#include "daemon/solver/math/lanes.h"
#include "daemon/solver/math/random.h"
#include "daemon/solver/math/simd.h"
#include "daemon/solver/place/drift.h"

namespace tempod::inline solver {
namespace {

// Drift strengths, which the lanes take in turn: a placement may serve for minutes or for weeks.
constexpr std::array kStrengths{0.0, 0.5, 1.0, 1.5};
constexpr int kSweeps = 4;
// Over-relaxation: it carries load further along a chain of ranks in the same number of sweeps.
constexpr float kOverRelaxation = 1.3;
constexpr float kSharpness = 60;  // bits for a mean rank's load

// No lane may depend on another.
template <typename Step>
void along_row(const Step& step) {
#pragma omp simd
  for (int i = 0; i < PeakLoad::kLanes; ++i) step(i);
}

double normal_quantile(double chance) {
  double z = 0;
  for (int halvings = 0; halvings < 16; ++halvings) {
    z += std::ldexp(std::erfc(-z / std::sqrt(2)) / 2 < chance ? 4 : -4, -halvings);
  }
  return z;
}

}  // namespace

PeakLoad::PeakLoad(std::span<const double> fractions, int ranks, int slots)
    : even_load_(1.0 * ranks / fractions.size()),
      factors_(kBlocks * (ranks + fractions.size())),
      fixed_(ranks),
      slot_load_(slots),
      rank_load_(ranks) {
  for (const double part : fractions) load_.push_back(part * ranks);
  // Each rank and expert gets a permutation of the same factors, so the sample favours none.
  constexpr int kStride = kStrengths.size();
  const std::size_t owners = factors_.size() / kBlocks;
  Random random{1};
  for (int first = 0; first < kStride; ++first) {
    const double strength = kStrengths[first];
    for (int lane = first; lane < kLanes; lane += kStride) evenness_[lane] = strength * kEvenPart;
    std::vector<float> factors(kBlocks * kLanes / kStride);
    for (int i = 0; i < std::ssize(factors); ++i) {
      factors[i] = drift_factor(normal_quantile((i + 0.5) / factors.size()), strength);
    }
    for (std::size_t owner = 0; owner < owners; ++owner) {
      for (int i = factors.size(); i-- > 0;) {
        std::swap(factors[i], factors[random.below(i + 1)]);
        const int lane = i * kStride + first;
        factors_[lane / kLanes * owners + owner][lane % kLanes] = factors[i];
      }
    }
  }
}

void PeakLoad::update(const Layout& layout, int rank) {
  Fixed fixed;
  for (int slot = rank * layout.width(); slot < (rank + 1) * layout.width(); ++slot) {
    const int expert = layout.at(slot).expert;
    if (layout.slots_of(expert).size() > 1) continue;
    const float typical = load_[expert] + kEvenPart * (even_load_ - load_[expert]);
    fixed.mean += load_[expert];
    fixed.to_even += even_load_ - load_[expert];
    fixed.norm += typical * typical;
  }
  fixed.norm = std::sqrt(fixed.norm);
  fixed_[rank] = fixed;
}

void PeakLoad::split_evenly(const Layout& layout, int block) {
  const unsigned owners = factors_.size() / kBlocks;
  const auto factors_of = [&](unsigned owner) -> const Row& {
    return factors_[block * owners + (owner + draw_) % owners];
  };
  for (int rank = 0; rank < std::ssize(fixed_); ++rank) {
    const Fixed fixed = fixed_[rank];
    const Row& factors = factors_of(rank);
    Row& load = rank_load_[rank];
    along_row([&](int i) {
      load[i] = fixed.mean + fixed.to_even * evenness_[i] + fixed.norm * (factors[i] - 1);
    });
  }
  for (const int expert : layout.replicated()) {
    const float mean = load_[expert] / layout.slots_of(expert).size();
    const float to_even = even_load_ / layout.slots_of(expert).size() - mean;
    const Row& factors = factors_of(fixed_.size() + expert);
    for (const int slot : layout.slots_of(expert)) {
      Row& held = slot_load_[slot];
      Row& load = rank_load_[layout.rank_of(slot)];
      along_row([&](int i) { load[i] += held[i] = (mean + to_even * evenness_[i]) * factors[i]; });
    }
  }
}

// Each pair hands over `step` times the difference of its ranks, or what the giver has.
void PeakLoad::level(const Layout& layout, float step) {
  for (const int expert : layout.replicated()) {
    const auto slots = layout.slots_of(expert);
    int previous = slots.back();
    for (const int slot : slots.first(slots.size() == 2 ? 1 : slots.size())) {
      Row& held = slot_load_[slot];
      Row& other_held = slot_load_[previous];
      Row& load = rank_load_[layout.rank_of(slot)];
      Row& other_load = rank_load_[layout.rank_of(previous)];
      along_row([&](int i) {
        const float mine = held[i];
        const float theirs = other_held[i];
        const float my_rank = load[i];
        const float their_rank = other_load[i];
        const float moved = clamped(step * (my_rank - their_rank), -theirs, mine);
        held[i] = mine - moved;
        other_held[i] = theirs + moved;
        load[i] = my_rank - moved;
        other_load[i] = their_rank + moved;
      });
      previous = slot;
    }
  }
}

float PeakLoad::soft_peak() const {
  Row peak{};
  Row sum{};
  for (const Row& load : rank_load_) {
    along_row([&](int i) { peak[i] = greater(peak[i], load[i]); });
  }
  for (const Row& load : rank_load_) {
    along_row([&](int i) { sum[i] += rough_exp2(greater(kSharpness * (load[i] - peak[i]), -40)); });
  }
  return sum_lanes(kLanes, [&](auto i) { return peak[i] + fast_log2(sum[i]) / kSharpness; }) /
         kLanes;
}

float PeakLoad::of_block(const Layout& layout, int block) {
  return vectorised(best_simd(), [&] {
    split_evenly(layout, block);
    for (int sweep = 1; sweep <= kSweeps; ++sweep) {
      level(layout, sweep < kSweeps ? kOverRelaxation / 2 : 0.5F);
    }
    return soft_peak();
  });
}

}  // namespace tempod::inline solver
