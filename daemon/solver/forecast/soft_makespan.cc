#include "daemon/solver/forecast/soft_makespan.h"

#include <algorithm>

namespace tempod::inline solver {
namespace {

int replicated_slots(const Placement& placement) {
  int slots = 0;
  for (const int expert : placement.replicated()) slots += placement.replicas().of(expert).size();
  return slots;
}

}  // namespace

SoftMakespan::SoftMakespan(const Placement& placement, const Cluster& cluster, const Rates& rates,
                           double sharpness, Simd simd)
    : placement_(placement),
      rates_(rates),
      sharpness_(sharpness),
      simd_(simd),
      lanes_(rates.lanes),
      moments_(placement.ranks(), RankMoments(cluster.cost, sharpness)),
      row_of_slot_(placement.slots()),
      fixed_memory_(placement.ranks(), lanes_),
      fixed_tokens_(placement.ranks(), lanes_),
      slot_memory_(replicated_slots(placement) + 1, lanes_),
      memory_(placement.ranks(), lanes_),
      tokens_(placement.ranks(), lanes_),
      weight_(placement.ranks(), lanes_),
      level_(lanes_),
      total_(lanes_),
      bottleneck_chance_(placement.ranks()),
      bare_memory_(2, lanes_),
      bare_tokens_(2, lanes_),
      others_(lanes_),
      trial_(lanes_) {
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    if (cluster.speed(rank) != 1) moments_[rank] = {cluster.cost, sharpness / cluster.speed(rank)};
    std::fill_n(memory_[rank], lanes_, moments_[rank].idle);
  }
  shares_.resize(placement.slots());
  vectorised(simd_, [&] {
    int rows = 1;  // experts with one slot share row 0, since they never move
    for (int expert = 0; expert < placement.experts(); ++expert) {
      const auto held = placement.replicas().of(expert);
      if (held.size() == 1) {
        set_slot(held[0], 1);
      } else {
        for (const int slot : held) row_of_slot_[slot] = rows++;
      }
    }
  });
  fixed_memory_ = memory_;
  fixed_tokens_ = tokens_;
}

bool SoftMakespan::may_fill_tile(float high_rate) const {
  const float room = moments_[0].tile - high_rate;
  return moments_[0].per_tile > 0 && (room < 0 || room * room < 16 * high_rate);
}

float SoftMakespan::token_bits(int expert, int rank) const {
  const RankMoments& moments = moments_[rank];
  const float tiles =
      may_fill_tile(rates_.high[expert]) ? moments.per_tile * moments.tiles_per_token : 0;
  return rates_.mean[expert] * std::max({moments.compute_slope, moments.traffic_slope, tiles});
}

template <typename Use>
void SoftMakespan::for_slot_lanes(int expert, int rank, float share, const Use& use) const {
  constexpr float kSurelyActive = 12;
  const RankMoments moments = moments_[rank];
  const float* rate = rates_.of_expert[expert];
  if (!may_fill_tile(share * rates_.high[expert])) {
    for_lanes(lanes_, [&](auto i) {
      use(i, moments.slot_memory<VarianceSource::kActive>(share * rate[i]));
    });
  } else if (share * rates_.low[expert] > kSurelyActive) {
    for_lanes(lanes_, [&](auto i) {
      use(i, moments.slot_memory<VarianceSource::kTiles>(share * rate[i]));
    });
  } else {
    for_lanes(lanes_,
              [&](auto i) { use(i, moments.slot_memory<VarianceSource::kBoth>(share * rate[i])); });
  }
}

// Adds the slot to its rank's sums, which must not include it yet.
void SoftMakespan::set_slot(int slot, double share) {
  const int expert = placement_.phy2log()[slot];
  const int rank = placement_.rank_of(slot);
  const float* rate = rates_.of_expert[expert];
  float *own = slot_memory_[row_of_slot_[slot]], *memory = memory_[rank], *tokens = tokens_[rank];
  const auto part = static_cast<float>(share);
  shares_[slot] = share;
  if (share == 0) {
    for_lanes(lanes_, [&](auto i) { own[i] = 0; });
    return;
  }
  for_slot_lanes(expert, rank, part, [&](auto i, SlotMoment moment) {
    own[i] = moment.bits + fast_log2(moment.factor);
    memory[i] += own[i];
    tokens[i] += part * rate[i];
  });
}

// Adds the rank's weight to the total, which must not include it yet.
void SoftMakespan::weigh(int rank) {
  const RankMoments moments = moments_[rank];
  const float *memory = memory_[rank], *tokens = tokens_[rank];
  const float *level = level_.data(), *lane_weight = rates_.weight.data();
  float *weight = weight_[rank], *total = total_.data();
  bottleneck_chance_[rank] = sum_lanes(lanes_, [&](auto i) {
    weight[i] =
        fast_exp2(memory[i] - level[i]) + fast_exp2(moments.by_tokens(tokens[i]) - level[i]);
    total[i] += weight[i];
    return lane_weight[i] * weight[i];
  });
}

void SoftMakespan::load(const Shares& shares) {
  memory_ = fixed_memory_;
  tokens_ = fixed_tokens_;
  vectorised(simd_, [&] {
    for (const int expert : placement_.replicated()) {
      for (const int slot : placement_.replicas().of(expert)) set_slot(slot, shares[slot]);
    }
  });
}

double SoftMakespan::recompute() {
  return vectorised(simd_, [&] {
    float *level = level_.data(), *total = total_.data();
    const auto weigh_all = [&] {
      std::fill_n(total, lanes_, 0.0F);
      for (int rank = 0; rank < placement_.ranks(); ++rank) weigh(rank);
    };
    std::fill_n(level, lanes_, 0.0F);
    for (int rank = 0; rank < placement_.ranks(); ++rank) {
      const RankMoments moments = moments_[rank];
      const float *memory = memory_[rank], *tokens = tokens_[rank];
      for_lanes(lanes_, [&](auto i) {
        level[i] = greater(level[i], greater(memory[i], moments.by_tokens(tokens[i])));
      });
    }
    weigh_all();
    for_lanes(lanes_, [&](auto i) { level[i] += fast_log2(total[i]); });
    weigh_all();
    return sum_lanes(lanes_, [&](auto i) { return rates_.weight[i] * level[i]; }) / sharpness_;
  });
}

void SoftMakespan::begin_move(int slot, int other) {
  sides_[0] = {slot, placement_.rank_of(slot)};
  sides_[1] = {other, placement_.rank_of(other)};
  vectorised(simd_, [&] {
    const float* rate = rates_.of_expert[placement_.phy2log()[slot]];
    for (int side = 0; side < 2; ++side) {
      const MoveSide moving = sides_[side];
      const float share = shares_[moving.slot];
      const float *memory = memory_[moving.rank], *tokens = tokens_[moving.rank];
      const float* own = slot_memory_[row_of_slot_[moving.slot]];
      float *bare_memory = bare_memory_[side], *bare_tokens = bare_tokens_[side];
      const float *level = level_.data(), *weight = rates_.weight.data();
      sides_[side].memory_bits = fast_log2(sum_lanes(lanes_, [&](auto i) {
        bare_memory[i] = memory[i] - own[i];
        bare_tokens[i] = tokens[i] - share * rate[i];
        return weight[i] * rough_exp2(clamped(bare_memory[i] - level[i], -100, 40));
      }));
    }
    // The floor keeps a subtraction's rounding error from passing for a real weight.
    constexpr float kLeastPart = 1e-5F;
    const float *first = weight_[sides_[0].rank], *second = weight_[sides_[1].rank];
    const float* total = total_.data();
    float* others = others_.data();
    for_lanes(lanes_, [&](auto i) {
      others[i] = greater(total[i] - first[i] - second[i], kLeastPart * total[i]);
    });
  });
}

// Several short loops pipeline better than one with a long chain of dependencies.
void SoftMakespan::add_trial_weight(int side, float share, const float* before) {
  const int expert = placement_.phy2log()[sides_[side].slot];
  const RankMoments moments = moments_[sides_[side].rank];
  const float *rate = rates_.of_expert[expert], *level = level_.data();
  const float *memory = bare_memory_[side], *tokens = bare_tokens_[side];
  float* total = trial_.data();
  for_lanes(lanes_, [&](auto i) {
    total[i] = before[i] + fast_exp2(moments.by_tokens(tokens[i] + share * rate[i]) - level[i]);
  });
  // With large batches the memory line is often negligible, and it is the slower one to compute.
  constexpr float kNegligibleBits = -14;
  const float slot_bits = share == 0 ? 0 : moments.most_slot_bits(share * rates_.high[expert]);
  if (sides_[side].memory_bits + slot_bits < kNegligibleBits) return;
  const auto add_memory = [&](auto i, SlotMoment moment) {
    total[i] += moment.factor * fast_exp2(memory[i] + moment.bits - level[i]);
  };
  if (share == 0) {
    for_lanes(lanes_, [&](auto i) { add_memory(i, {.bits = 0, .factor = 1}); });
  } else {
    for_slot_lanes(expert, sides_[side].rank, share, add_memory);
  }
}

float SoftMakespan::bits_with(float share, float other_share) {
  return vectorised(simd_, [&] {
    const float *weight = rates_.weight.data(), *total = trial_.data();
    add_trial_weight(0, share, others_.data());
    add_trial_weight(1, other_share, total);
    return sum_lanes(lanes_, [&](auto i) { return weight[i] * fast_log2(total[i]); });
  });
}

float SoftMakespan::bits() const {
  return vectorised(simd_, [&] {
    return sum_lanes(lanes_, [&](auto i) { return rates_.weight[i] * fast_log2(total_[i]); });
  });
}

void SoftMakespan::commit_move(double share, double other_share) {
  vectorised(simd_, [&] {
    total_ = others_;
    for (int side = 0; side < 2; ++side) {
      const MoveSide moving = sides_[side];
      std::copy_n(bare_memory_[side], lanes_, memory_[moving.rank]);
      std::copy_n(bare_tokens_[side], lanes_, tokens_[moving.rank]);
      set_slot(moving.slot, side == 0 ? share : other_share);
      weigh(moving.rank);
    }
  });
}

}  // namespace tempod::inline solver
