#include "daemon/solver/batch/relaxation.h"

#include <algorithm>

#include "daemon/solver/batch/inverse_cost.h"

namespace tempod::inline solver {

Relaxation::Relaxation(const Problem& problem, const Ranges& ranges, Weights weights,
                       const Split& start)
    : problem_(problem),
      ranges_(ranges),
      weights_(weights),
      flow_(problem),
      stale_choices_(problem.choices().size()),
      stale_ranks_(problem.ranks()),
      overflowing_(problem.ranks()) {
  for (int link = 0; link < std::ssize(start); ++link) {
    flow_.add(link, weights.of(problem.load_of(link, start[link])));
  }
}

bool Relaxation::holds() {
  while (!stale_choices_.empty()) place(problem_.choices()[stale_choices_.pop()]);
  while (!stale_ranks_.empty()) {
    const int rank = stale_ranks_.pop();
    flow_.set_capacity(rank,
                       weights_.counts_tokens() ? token_capacity(rank) : memory_capacity(rank));
    if (flow_.room(rank) < 0) overflowing_.push(rank);
    work_ += 2 + std::ssize(problem_.links_of(rank));
  }
  for (; !overflowing_.empty(); overflowing_.pop()) {
    if (!flow_.drain(overflowing_.front())) return false;
  }
  return true;
}

// Brings a choice's amounts within their ranges, and their sum to its demand.
void Relaxation::place(const Choice& choice) {
  const auto add = [&](int link, std::int64_t amount) {
    if (amount == 0) return;
    flow_.add(link, amount);
    if (amount > 0) overflowing_.push(problem_.rank_of(link));
  };
  std::int64_t missing = weights_.counts_tokens() ? choice.tokens : demand(choice);
  for (int link = choice.begin; link < choice.end; ++link) {
    const Ranges::Range& range = ranges_.of_link(link);
    const Flow::Arc& arc = flow_.arc(link);
    flow_.set_range(link, weights_.of(range.low), weights_.of(range.high));
    add(link, std::clamp(arc.amount, arc.low, arc.high) - arc.amount);
    missing -= arc.amount;
  }
  // Links in use come first, so that the flow activates no more of them than it must.
  for (const bool in_use : {true, false}) {
    for (int link = choice.begin; link < choice.end && missing != 0; ++link) {
      const Flow::Arc& arc = flow_.arc(link);
      if (in_use && arc.amount == 0) continue;
      const std::int64_t amount = std::clamp(missing, arc.low - arc.amount, arc.high - arc.amount);
      add(link, amount);
      missing -= amount;
    }
  }
  work_ += 3 * (choice.end - choice.begin);
}

std::int64_t Relaxation::demand(const Choice& choice) const {
  RankLoad least;
  std::int64_t most_active = 0;
  std::int64_t uncovered = choice.tokens;  // by the links that must be active
  std::int64_t widest = 1;                 // of the others
  for (int link = choice.begin; link < choice.end; ++link) {
    const Ranges::Range& range = ranges_.of_link(link);
    least = least + range.low;
    most_active += range.high.active;
    if (range.low.active > 0) {
      uncovered -= range.high.tokens;
    } else {
      widest = std::max(widest, range.high.tokens);
    }
  }
  const std::int64_t opened = uncovered <= widest ? uncovered > 0 : (uncovered - 1) / widest + 1;
  const std::int64_t tiles = std::max(least.tiles + opened, problem_.tiles_of(choice.tokens));
  const bool splitting_saves = weights_.later_tile > weights_.active;
  const std::int64_t active =
      splitting_saves ? std::min(most_active, tiles) : least.active + opened;
  return weights_.of({.active = active, .tiles = tiles});
}

// For each number of further active slots that a rank has time for, visits that number with the
// most tiles that still fit.
template <typename Visit>
void Relaxation::for_each_mix(int rank, Visit visit) const {
  const Cost& cost = problem_.cost();
  const Ranges::Range& sum = ranges_.of_rank(rank);
  const double spare = ranges_.budget(rank).memory_us - cost.memory_us(sum.low);
  const RankLoad open = sum.high - sum.low;
  for (std::int64_t active = 0; active <= open.active && cost.b * active <= spare; ++active) {
    const std::int64_t later = affordable(spare - cost.b * active, cost.b2);
    visit(RankLoad{.active = active, .tiles = active + std::min(later, open.tiles - open.active)});
  }
}

// The memory budget limits tokens too, since they need active slots and tiles.
std::int64_t Relaxation::token_capacity(int rank) const {
  const Cost& cost = problem_.cost();
  const Ranges::Range& sum = ranges_.of_rank(rank);
  const Budget& budget = ranges_.budget(rank);
  if (cost.memory_us(sum.high) <= budget.memory_us) return budget.tokens;
  std::int64_t paid = 0;    // tokens that need no further tile
  std::int64_t in_use = 0;  // tokens that need no further activation
  std::int64_t widest = 0;  // of the idle links
  for (const int link : problem_.links_of(rank)) {
    const Ranges::Range& range = ranges_.of_link(link);
    if (range.low.active > 0) {
      paid += std::min(range.high.tokens, range.low.tiles * cost.tile);
      in_use += range.high.tokens;
    } else {
      widest = std::max(widest, range.high.tokens);
    }
  }
  std::int64_t best = 0;
  for_each_mix(rank, [&](const RankLoad& more) {
    best = std::max(best, std::min(in_use + more.active * widest, paid + more.tiles * cost.tile));
  });
  return std::min(budget.tokens, best);
}

// The heaviest mix of whole activations and whole tiles that the rank has time for.
std::int64_t Relaxation::memory_capacity(int rank) const {
  const Cost& cost = problem_.cost();
  const Ranges::Range& sum = ranges_.of_rank(rank);
  const double budget = ranges_.budget(rank).memory_us;
  if (cost.memory_us(sum.high) <= budget) return weights_.of(sum.high);
  std::int64_t best = 0;
  for_each_mix(rank, [&](const RankLoad& more) { best = std::max(best, weights_.of(more)); });
  return weights_.of(sum.low) + best;
}

}  // namespace tempod::inline solver
