// The cost model's lines as log moment-generating functions: log2 E[2^(k·time)] for a rank whose
// slots get Poisson numbers of tokens. The logarithm is in base 2, so its unit is called *bits*.
//
// Slots are independent, so their moments add up over a rank. Unlike a mean, a moment grows with
// the probability of a slow step, and slow steps set the makespan.
#pragma once

#include <cmath>

#include "daemon/model/cost.h"
#include "daemon/solver/math/fast_math.h"

namespace tempod::inline solver {

// The value bits + log2(factor), kept in two parts so that a search can skip the logarithm.
struct SlotMoment {
  float bits;
  float factor;
};

// What is random about a slot: whether it is active, how many tiles it fills, or both. Each case is
// compiled apart, since most slots have only one.
enum class VarianceSource { kActive, kTiles, kBoth };

struct RankMoments {
  // A cap on what one slot, tile or token adds, so that no product overflows a float.
  static constexpr float kMostBits = 16;

  // `k` is in bits per microsecond.
  RankMoments(const Cost& cost, double k)
      : idle(k * cost.a),
        first_tile(growth(k * cost.b)),
        next_tile(growth(k * cost.b2)),
        per_slot(k * cost.b),
        per_tile(k * cost.b2),
        tile(cost.tile),
        tiles_per_token(1.0 / cost.tile),
        compute_start(k * cost.c),
        compute_slope(slope(k * cost.beta)),
        traffic_start(k * cost.c2),
        traffic_slope(slope(k * cost.gamma)) {}

  // What a slot that expects `rate` tokens adds to the memory line.
  template <VarianceSource kSource>
  SlotMoment slot_memory(float rate) const {
    const float active = kSource == VarianceSource::kTiles ? 1 : chance_of_any(rate);
    SlotMoment moment{.bits = 0, .factor = 1 + active * first_tile};
    if constexpr (kSource != VarianceSource::kActive) {
      // Only the nearest tile boundary is treated as random, so the deviation is capped at a sixth
      // of a tile.
      const float boundary = greater(rounded(rate * tiles_per_token), 1);
      const float inverse_deviation =
          greater(rough_inverse_root(rate + 0.01F), 6 * tiles_per_token);
      moment.factor *=
          1 + next_tile * normal_tail((boundary * tile + 0.5F - rate) * inverse_deviation);
      moment.bits = (boundary - 1) * per_tile;
    }
    return moment;
  }

  // An upper bound on slot_memory, for a slot with this many tokens.
  float most_slot_bits(float tokens) const {
    return per_slot + per_tile * (tokens * tiles_per_token + 1);
  }

  // The larger of the compute and traffic lines, for a rank that expects `rate` tokens.
  float by_tokens(float rate) const {
    return greater(compute_start + compute_slope * rate, traffic_start + traffic_slope * rate);
  }

  float idle;
  float first_tile;
  float next_tile;
  float per_slot;
  float per_tile;
  float tile;
  float tiles_per_token;
  float compute_start;
  float compute_slope;
  float traffic_start;
  float traffic_slope;

 private:
  static float growth(float bits) { return std::exp2(lesser(bits, kMostBits)) - 1; }
  static float slope(float bits) {
    const float ln2 = std::log(2.0F);
    return std::expm1(ln2 * lesser(bits, kMostBits)) / ln2;
  }
};

}  // namespace tempod::inline solver
