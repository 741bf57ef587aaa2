#include "daemon/solver/batch/ranges.h"

#include <algorithm>
#include <cstdlib>

#include "daemon/solver/batch/inverse_cost.h"

namespace tempod::inline solver {

Ranges::Ranges(const Problem& problem)
    : problem_(problem),
      links_(problem.links().size()),
      ranks_(problem.ranks()),
      budgets_(problem.ranks()),
      choices_(problem.choices().size()),
      stale_ranks_(ranks_.size()),
      stale_choices_(choices_.size()),
      changed_(links_.size()) {
  trail_.reserve(2 * links_.size());
}

void Ranges::reset(double deadline_us) {
  trail_.clear();
  for (int rank = 0; rank < problem_.ranks(); ++rank) {
    budgets_[rank] = problem_.budget(rank, deadline_us);
    ranks_[rank] = {};
    stale_ranks_.push(rank);
  }
  for (int index = 0; index < std::ssize(choices_); ++index) {
    const Choice& choice = problem_.choices()[index];
    choices_[index] = {0, choice.tokens * (choice.end - choice.begin)};
    if (choice.end - choice.begin == 1) stale_choices_.push(index);
    for (int link = choice.begin; link < choice.end; ++link) {
      links_[link] = {{}, problem_.load_of(link, choice.tokens)};
      RankLoad& high = ranks_[problem_.rank_of(link)].high;
      high = high + links_[link].high;
      changed_.push(link);
    }
  }
  work_ += std::ssize(links_) + problem_.ranks();
}

inline void Ranges::assign(int link, const Range& range) {
  const Link& ends = problem_.links()[link];
  Range& old = links_[link];
  Range& rank = ranks_[ends.rank];
  rank = {rank.low + range.low - old.low, rank.high + range.high - old.high};
  choices_[ends.choice].low += range.low.tokens - old.low.tokens;
  choices_[ends.choice].high += range.high.tokens - old.high.tokens;
  old = range;
  changed_.push(link);
}

inline void Ranges::narrow(int link, const Range& range) {
  trail_.push_back({link, links_[link]});
  assign(link, range);
  stale_ranks_.push(problem_.rank_of(link));
  stale_choices_.push(problem_.links()[link].choice);
  work_ += 4;
}

void Ranges::set_low(int link, std::int64_t tokens) {
  narrow(link, {problem_.load_of(link, tokens), links_[link].high});
}

void Ranges::set_high(int link, std::int64_t tokens) {
  narrow(link, {links_[link].low, problem_.load_of(link, tokens)});
}

void Ranges::undo(std::size_t mark) {
  for (; trail_.size() > mark; trail_.pop_back()) {
    const Saved& saved = trail_.back();
    assign(saved.link, saved.range);
  }
  stale_ranks_.clear();
  stale_choices_.clear();
}

bool Ranges::propagate() {
  while (true) {
    while (!stale_choices_.empty()) {
      if (!revise_choice(stale_choices_.front())) return false;
      stale_choices_.pop();
    }
    if (stale_ranks_.empty()) return true;
    // All ranks go before the choices again, or a widely held expert would be revised for each.
    while (!stale_ranks_.empty()) {
      failed_rank_ = stale_ranks_.pop();
      if (!revise_rank(failed_rank_)) return false;
    }
  }
}

// Ranges on a cycle can narrow each other one token at a time, for billions of steps. So an end
// moves only if it leaves 0, or by more than a sixteenth of the range. The relaxations catch what
// this misses.
inline bool Ranges::worth_narrowing(int link, const RankLoad& end, std::int64_t tokens) const {
  const Range& range = links_[link];
  return end.tokens == 0 ||
         std::abs(tokens - end.tokens) * 16 > range.high.tokens - range.low.tokens;
}

bool Ranges::revise_choice(int index) {
  const Choice& choice = problem_.choices()[index];
  const std::int64_t unplaced = choice.tokens - choices_[index].low;
  const std::int64_t spare = choices_[index].high - choice.tokens;
  if (unplaced < 0 || spare < 0) return false;
  work_ += choice.end - choice.begin;
  for (int link = choice.begin; link < choice.end; ++link) {
    const Range& range = links_[link];
    const std::int64_t low = range.high.tokens - spare;
    const std::int64_t high = range.low.tokens + unplaced;
    if (low > range.low.tokens && worth_narrowing(link, range.low, low)) set_low(link, low);
    if (high < range.high.tokens && worth_narrowing(link, range.high, high)) set_high(link, high);
  }
  return true;
}

bool Ranges::revise_rank(int rank) {
  const Cost& cost = problem_.cost();
  const Range& sum = ranks_[rank];
  const Budget& budget = budgets_[rank];
  const std::int64_t spare_tokens = budget.tokens - sum.low.tokens;
  const double spare_memory = budget.memory_us - cost.memory_us(sum.low);
  if (spare_tokens < 0 || spare_memory < 0) return false;
  if (sum.low.tokens == sum.high.tokens) return true;
  work_ += 2 * std::ssize(problem_.links_of(rank));
  for (const int link : problem_.links_of(rank)) {
    const Range& range = links_[link];
    std::int64_t high = range.low.tokens + spare_tokens;
    if (cost.memory_us(range.high - range.low) > spare_memory) {
      const std::int64_t fits =
          problem_.tokens_for_memory(link, cost.memory_us(range.low) + spare_memory);
      high = std::clamp(fits, range.low.tokens, high);
    }
    if (high < range.high.tokens && worth_narrowing(link, range.high, high)) set_high(link, high);
  }
  if (sum.high.tokens <= budget.tokens) take_free_tokens(rank);
  return true;
}

// For a rank that cannot exceed its token budget: each link takes all the tokens that need no more
// memory time, or all that it can if memory time is not short either.
void Ranges::take_free_tokens(int rank) {
  const Cost& cost = problem_.cost();
  const bool all_fits = cost.memory_us(ranks_[rank].high) <= budgets_[rank].memory_us;
  for (const int link : problem_.links_of(rank)) {
    const Range& range = links_[link];
    const std::int64_t unplaced =
        problem_.choice_of(link).tokens - choices_[problem_.links()[link].choice].low;
    std::int64_t low = std::min(range.high.tokens, range.low.tokens + unplaced);
    if (!all_fits) low = std::min(low, problem_.tokens_at_same_memory(range.low));
    if (low > range.low.tokens && worth_narrowing(link, range.low, low)) set_low(link, low);
  }
}

}  // namespace tempod::inline solver
