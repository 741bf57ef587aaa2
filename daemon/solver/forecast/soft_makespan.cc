#include "daemon/solver/forecast/soft_makespan.h"

#include <algorithm>

namespace tempod {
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
      blame_(placement.ranks()),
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

bool SoftMakespan::may_fill_tile(int expert) const {
  const float peak = rates_.mean[expert] * rates_.largest_size + 3 * rates_.swing[expert];
  return moments_[0].per_tile > 0 && peak + 4 * std::sqrt(peak) > moments_[0].tile;
}

float SoftMakespan::token_bits(int expert, int rank) const {
  const RankMoments& moments = moments_[rank];
  const float tiles = may_fill_tile(expert) ? moments.per_tile * moments.tiles_per_token : 0;
  return rates_.mean[expert] * std::max({moments.compute_slope, moments.traffic_slope, tiles});
}

template <bool kTiles>
void SoftMakespan::add_slot(int slot, int expert, int rank) {
  const RankMoments moments = moments_[rank];
  const float share = shares_[slot];
  const float* rate = rates_.of_expert[expert];
  float *own = slot_memory_[row_of_slot_[slot]], *memory = memory_[rank], *tokens = tokens_[rank];
  for_lanes(lanes_, [&](auto i) {
    const SlotMoment moment = moments.slot_memory<kTiles>(share * rate[i]);
    own[i] = moment.bits + fast_log2(moment.factor);
    memory[i] += own[i];
    tokens[i] += share * rate[i];
  });
}

// The slot's rank must be without it.
void SoftMakespan::set_slot(int slot, double share) {
  const int expert = placement_.phy2log()[slot];
  shares_[slot] = share;
  if (share == 0) {
    std::fill_n(slot_memory_[row_of_slot_[slot]], lanes_, 0.0F);
  } else if (may_fill_tile(expert)) {
    add_slot<true>(slot, expert, placement_.rank_of(slot));
  } else {
    add_slot<false>(slot, expert, placement_.rank_of(slot));
  }
}

// The total must be without the rank.
void SoftMakespan::weigh(int rank) {
  const RankMoments moments = moments_[rank];
  const float *memory = memory_[rank], *tokens = tokens_[rank];
  const float *level = level_.data(), *lane_weight = rates_.weight.data();
  float *weight = weight_[rank], *total = total_.data();
  blame_[rank] = sum_lanes(lanes_, [&](auto i) {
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

double SoftMakespan::settle() {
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

void SoftMakespan::lift(int slot, int other) {
  lifted_[0] = {slot, placement_.rank_of(slot)};
  lifted_[1] = {other, placement_.rank_of(other)};
  vectorised(simd_, [&] {
    const float* rate = rates_.of_expert[placement_.phy2log()[slot]];
    for (int side = 0; side < 2; ++side) {
      const Lifted lifted = lifted_[side];
      const float share = shares_[lifted.slot];
      const float *memory = memory_[lifted.rank], *tokens = tokens_[lifted.rank];
      const float* own = slot_memory_[row_of_slot_[lifted.slot]];
      float *bare_memory = bare_memory_[side], *bare_tokens = bare_tokens_[side];
      for_lanes(lanes_, [&](auto i) {
        bare_memory[i] = memory[i] - own[i];
        bare_tokens[i] = tokens[i] - share * rate[i];
      });
    }
    // The floor keeps a subtraction's rounding error from passing for a real weight.
    constexpr float kLeastPart = 1e-5F;
    const float *first = weight_[lifted_[0].rank], *second = weight_[lifted_[1].rank];
    const float* total = total_.data();
    float* others = others_.data();
    for_lanes(lanes_, [&](auto i) {
      others[i] = greater(total[i] - first[i] - second[i], kLeastPart * total[i]);
    });
  });
}

template <bool kTiles>
float SoftMakespan::bits_of_pair(float share, float other_share) {
  const float* rate = rates_.of_expert[placement_.phy2log()[lifted_[0].slot]];
  const float* level = level_.data();
  float* total = trial_.data();
  // Short loops, one after another, keep the processor busier than one long chain does.
  const auto add_side = [&](int side, float part, const float* before) {
    const RankMoments moments = moments_[lifted_[side].rank];
    const float *memory = bare_memory_[side], *tokens = bare_tokens_[side];
    for_lanes(lanes_, [&](auto i) {
      total[i] = before[i] + fast_exp2(moments.by_tokens(tokens[i] + part * rate[i]) - level[i]);
    });
    if (part == 0) {
      for_lanes(lanes_, [&](auto i) { total[i] += fast_exp2(memory[i] - level[i]); });
      return;
    }
    for_lanes(lanes_, [&](auto i) {
      const SlotMoment moment = moments.slot_memory<kTiles>(part * rate[i]);
      total[i] += moment.factor * fast_exp2(memory[i] + moment.bits - level[i]);
    });
  };
  add_side(0, share, others_.data());
  add_side(1, other_share, total);
  const float* weight = rates_.weight.data();
  return sum_lanes(lanes_, [&](auto i) { return weight[i] * fast_log2(total[i]); });
}

float SoftMakespan::bits_with(float share, float other_share) {
  const bool tiles = may_fill_tile(placement_.phy2log()[lifted_[0].slot]);
  return vectorised(simd_, [&] {
    return tiles ? bits_of_pair<true>(share, other_share) : bits_of_pair<false>(share, other_share);
  });
}

float SoftMakespan::bits() const {
  return vectorised(simd_, [&] {
    return sum_lanes(lanes_, [&](auto i) { return rates_.weight[i] * fast_log2(total_[i]); });
  });
}

void SoftMakespan::put_back(double share, double other_share) {
  vectorised(simd_, [&] {
    total_ = others_;
    for (int side = 0; side < 2; ++side) {
      const Lifted lifted = lifted_[side];
      std::copy_n(bare_memory_[side], lanes_, memory_[lifted.rank]);
      std::copy_n(bare_tokens_[side], lanes_, tokens_[lifted.rank]);
      set_slot(lifted.slot, side == 0 ? share : other_share);
      weigh(lifted.rank);
    }
  });
}

}  // namespace tempod
