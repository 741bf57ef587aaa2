#include "daemon/solver/batch/branch_and_bound.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "daemon/solver/batch/inverse_cost.h"

namespace tempod::inline solver {
namespace {

constexpr double kFailuresBeforeRestart = 10;
constexpr double kRestartGrowth = 1.3;
constexpr double kConflictStepGrowth = 1.05;  // so that recent failures count for more

// Whole numbers in about the ratio of b to b2; activations alone if tiles never cost anything.
Weights memory_weights(const Problem& problem) {
  constexpr double kResolution = 48;
  const Cost& cost = problem.cost();
  const auto spans_tiles = [&](const Choice& choice) { return choice.tokens > cost.tile; };
  if (cost.b2 == 0 || std::ranges::none_of(problem.choices(), spans_tiles)) return {.active = 1};
  const double larger = std::max(cost.b, cost.b2);
  return {std::llround(cost.b / larger * kResolution),
          std::llround(cost.b2 / larger * kResolution)};
}

}  // namespace

BranchAndBound::BranchAndBound(const Problem& problem, const Split& start)
    : problem_(problem),
      ranges_(problem),
      tokens_(problem, ranges_, Weights{}, start),
      memory_(problem, ranges_, memory_weights(problem), start),
      conflict_scores_(problem.ranks()),
      overruns_(problem.ranks()),
      late_(problem.ranks()) {}

Feasibility BranchAndBound::try_deadline(double deadline_us, std::int64_t work_limit) {
  ranges_.reset(deadline_us);
  path_.clear();
  for (int rank = 0; rank < problem_.ranks(); ++rank) tokens_.flow().touched().push(rank);
  double failure_limit = kFailuresBeforeRestart;
  int failures = 0;
  do {
    if (!consistent()) {
      if (path_.empty()) return Feasibility::kImpossible;
      backtrack();
      ++failures;
      continue;
    }
    const std::optional<int> rank = pick_rank();
    if (!rank) return Feasibility::kMet;
    if (failures > failure_limit) {
      restart();
      failures = 0;
      failure_limit *= kRestartGrowth;
    } else {
      path_.push_back(pick_branch(*rank));
      ranges_.set_high(path_.back().link, path_.back().tokens);
    }
  } while (work() < work_limit);
  return Feasibility::kUnknown;
}

// Takes the other side of the latest branch.
void BranchAndBound::backtrack() {
  const Branch failed = path_.back();
  path_.pop_back();
  ranges_.undo(failed.mark);
  ranges_.set_low(failed.link, failed.tokens + 1);
}

// What was proved at the root stays, and so do the flows, which remember the split so far.
void BranchAndBound::restart() {
  if (!path_.empty()) ranges_.undo(path_.front().mark);
  path_.clear();
}

bool BranchAndBound::consistent() {
  if (!ranges_.propagate()) {
    record_conflict(std::array{ranges_.failed_rank()});
    return false;
  }
  while (!ranges_.changed().empty()) {
    const int link = ranges_.changed().pop();
    tokens_.note_change(link);
    memory_.note_change(link);
  }
  for (Relaxation* relaxation : {&memory_, &tokens_}) {
    if (!relaxation->holds()) {
      record_conflict(relaxation->flow().cut());
      return false;
    }
  }
  return true;
}

void BranchAndBound::record_conflict(std::span<const int> ranks) {
  for (const int rank : ranks) conflict_scores_[rank] += conflict_step_ / ranks.size();
  if (!path_.empty()) conflict_scores_[problem_.rank_of(path_.back().link)] += conflict_step_;
  conflict_step_ = std::min(conflict_step_ * kConflictStepGrowth, 1e200);
}

// By how much the proposed split overruns a rank's memory time.
double BranchAndBound::overrun(int rank) const {
  RankLoad load;
  for (const int link : problem_.links_of(rank)) {
    load = load + problem_.load_of(link, tokens_.flow().arc(link).amount);
  }
  return problem_.cost().memory_us(load) - ranges_.budget(rank).memory_us;
}

// Of the ranks that miss the deadline, the one with the highest conflict score. None if the
// proposed split meets it.
std::optional<int> BranchAndBound::pick_rank() {
  Worklist& touched = tokens_.flow().touched();
  while (!touched.empty()) {
    const int rank = touched.pop();
    overruns_[rank] = overrun(rank);
    if (overruns_[rank] > 0) late_.push(rank);
    work_ += 2 * std::ssize(problem_.links_of(rank));
  }
  std::optional<int> best;
  const auto urgency = [&](int rank) { return std::pair(conflict_scores_[rank], overruns_[rank]); };
  late_.retain([&](int rank) {
    ++work_;
    if (overruns_[rank] <= 0) return false;
    if (!best || urgency(rank) > urgency(*best)) best = rank;
    return true;
  });
  return best;
}

// The memory relaxation's flow fits the rank, so cap the link whose proposed load exceeds that flow
// the most. There always is one, since the rank meets the deadline with every link at its low end.
BranchAndBound::Branch BranchAndBound::pick_branch(int rank) const {
  const Cost& cost = problem_.cost();
  const Weights& weights = memory_.weights();
  Branch best{};
  std::pair<std::int64_t, std::int64_t> best_key(-kUnlimited, 0);
  for (const int link : problem_.links_of(rank)) {
    const RankLoad load = problem_.load_of(link, tokens_.flow().arc(link).amount);
    const RankLoad& low = ranges_.of_link(link).low;
    if (load.tokens <= problem_.tokens_at_same_memory(low)) continue;
    const std::int64_t excess = weights.of(load) - memory_.flow().arc(link).amount;
    std::int64_t tiles_off = affordable(overruns_[rank], cost.b2) + 1;
    if (weights.later_tile > 0) tiles_off = std::min(tiles_off, excess / weights.later_tile);
    tiles_off = std::clamp<std::int64_t>(tiles_off, 1, load.tiles - low.tiles);
    const std::int64_t cap = (load.tiles - tiles_off) * cost.tile;
    if (const std::pair key(excess, cap - load.tokens); key > best_key) {
      best = {link, cap, ranges_.mark()};
      best_key = key;
    }
  }
  return best;
}

}  // namespace tempod::inline solver
