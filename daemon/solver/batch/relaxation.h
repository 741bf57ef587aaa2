// A relaxation of "every rank meets the deadline", checked by a max-flow. A load is reduced to one
// weight: its tokens, or a weighted sum of its active slots and later tiles. Each choice has a
// least weight to place, and each rank a most that it can take. If no flow fits, no split does. The
// check is incremental: only changed links and ranks are visited again.
#pragma once

#include <cstdint>

#include "daemon/solver/batch/flow.h"
#include "daemon/solver/batch/ranges.h"
#include "daemon/solver/batch/worklist.h"

namespace tempod::inline solver {

// Any weights give a valid condition. With both at 0, a load weighs its tokens.
struct Weights {
  std::int64_t active = 0;
  std::int64_t later_tile = 0;

  bool counts_tokens() const { return active == 0 && later_tile == 0; }
  std::int64_t of(const RankLoad& load) const {
    if (counts_tokens()) return load.tokens;
    return active * load.active + later_tile * load.later_tiles();
  }
};

class Relaxation {
 public:
  // The flow starts from `start`, and stays as near to it as the ranges allow.
  Relaxation(const Problem& problem, const Ranges& ranges, Weights weights, const Split& start);

  void note_change(int link) {
    stale_choices_.push(problem_.links()[link].choice);
    stale_ranks_.push(problem_.rank_of(link));
  }
  // False if the condition fails; the flow's cut then holds the ranks at fault.
  bool holds();

  const Weights& weights() const { return weights_; }
  const Flow& flow() const { return flow_; }
  Flow& flow() { return flow_; }
  std::int64_t work() const { return work_ + flow_.work(); }

 private:
  void place(const Choice& choice);
  std::int64_t demand(const Choice& choice) const;
  template <typename Visit>
  void for_each_mix(int rank, Visit visit) const;
  std::int64_t token_capacity(int rank) const;
  std::int64_t memory_capacity(int rank) const;

  const Problem& problem_;
  const Ranges& ranges_;
  Weights weights_;
  Flow flow_;
  Worklist stale_choices_;
  Worklist stale_ranks_;
  Worklist overflowing_;
  std::int64_t work_ = 0;
};

}  // namespace tempod::inline solver
