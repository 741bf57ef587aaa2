// Draws tokens of top_k distinct experts, each expert as often as its weight says.
//
// Drawing by weight and rejecting repeats would pick hot experts too seldom. This is Deville's
// systematic sampling instead. Experts lie end to end, each as long as its chance of being in a
// token, on a line cut into top_k strata of length 1, and each stratum gives one pick. An expert
// that lies across a cut is drawn on the far side only if it was missed on the near side.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/solver/math/random.h"
#include "proto/rules/limits.h"

namespace tempod::inline solver {

class TopKSampler {
 public:
  // `weights` is [experts], and at least top_k of them are above 0. `random` orders the line.
  TopKSampler(std::span<const double> weights, int top_k, Random random);

  // Whether some weight asked for more than one pick a token, and was cut down to that.
  bool is_capped() const { return is_capped_; }

  // `ids` is [tokens][top_k].
  void draw_ids(Random random, std::span<std::int32_t> ids) const;
  // `counts` is [experts], distributed as the counts of draw_ids. The time does not grow with
  // `tokens`.
  void draw_counts(Random random, std::int64_t tokens, std::span<Count> counts) const;

 private:
  // One cell of a stratum's alias table.
  struct Cell {
    std::uint32_t keep_below = 0;
    std::int16_t expert = 0;
    std::int16_t alias = 0;
  };

  struct Stratum {
    int carried = -1;               // the expert that began in the stratum before, if any
    std::uint64_t carry_below = 0;  // its chance here when it was missed there, out of 2^32
    std::vector<int> experts = {};  // those that begin here
    std::vector<std::int64_t> lengths = {};  // of their parts in this stratum
    std::vector<Cell> cells = {};
  };

  static std::vector<Cell> alias_table(const Stratum& stratum);

  std::vector<Stratum> strata_;
  bool is_capped_ = false;
};

}  // namespace tempod::inline solver
