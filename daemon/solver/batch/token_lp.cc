#include "daemon/solver/batch/token_lp.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "daemon/solver/batch/inverse_cost.h"

namespace tempod::inline solver {
namespace {

// The least level, from `low` up, at which `ranks` hold their present load between them.
double level_for(const Problem& problem, const Cost& cost, const Flow& flow,
                 std::span<const int> ranks, double low) {
  const Cluster& cluster = problem.cluster();
  const auto tokens_on = [&](int rank) { return problem.fixed(rank).tokens + flow.load(rank); };
  std::int64_t load = 0;
  for (const int rank : ranks) load += tokens_on(rank);
  if (cluster.speeds.empty()) {
    const std::int64_t fullest = (load + std::ssize(ranks) - 1) / std::ssize(ranks);
    return std::max(low, token_time(cost, fullest));
  }

  double high = low;
  for (const int rank : ranks) {
    high = std::max(high, token_time(cost, tokens_on(rank)) / cluster.speed(rank));
  }
  for (int step = 0; step < 80 && high - low > high * kTimeTolerance; ++step) {
    const double level = (low + high) / 2;
    std::int64_t held = 0;
    double reached = low;  // the level at which the last of those tokens fits
    for (const int rank : ranks) {
      const std::int64_t tokens = tokens_within(cost, level * cluster.speed(rank));
      held += tokens;
      reached = std::max(reached, token_time(cost, tokens) / cluster.speed(rank));
    }
    if (held < load) {
      low = level;
    } else {
      high = std::min(level, reached);
    }
  }
  return high;
}

void set_level(const Problem& problem, const Cost& cost, Flow& flow, double level) {
  const Cluster& cluster = problem.cluster();
  std::int64_t tokens = tokens_within(cost, level);
  for (int rank = 0; rank < problem.ranks(); ++rank) {
    if (!cluster.speeds.empty()) tokens = tokens_within(cost, level * cluster.speed(rank));
    flow.set_capacity(rank, tokens - problem.fixed(rank).tokens);
  }
}

// Starting from whole experts keeps the splits few, as a simplex solver's vertex would.
void place_whole(const Problem& problem, Flow& flow) {
  for (const int index : problem.heaviest_first()) {
    const Choice& choice = problem.choices()[index];
    int best = choice.begin;
    for (int link = choice.begin; link < choice.end; ++link) {
      flow.set_range(link, 0, choice.tokens);
      if (flow.room(problem.rank_of(link)) > flow.room(problem.rank_of(best))) best = link;
    }
    flow.add(best, choice.tokens);
  }
}

}  // namespace

double level_tokens(const Problem& problem, const Cost& cost, Flow& flow, double floor) {
  std::vector<int> ranks(problem.ranks());
  std::iota(ranks.begin(), ranks.end(), 0);
  double level = level_for(problem, cost, flow, ranks, floor);
  set_level(problem, cost, flow, level);
  for (const int rank : ranks) {
    while (!flow.drain(rank)) {
      // The level must rise even where one token is lost in the rounding.
      level += std::max(level * kTimeTolerance / 2, std::numeric_limits<double>::min());
      level = level_for(problem, cost, flow, flow.cut(), level);
      set_level(problem, cost, flow, level);
    }
  }
  return level;
}

Split split_token_lp(const Problem& problem) {
  constexpr Cost kTokensOnly{.beta = 1};
  double floor = 0;
  for (int rank = 0; rank < problem.ranks(); ++rank) {
    floor = std::max(floor, problem.fixed(rank).tokens / problem.cluster().speed(rank));
  }
  Flow flow(problem);
  set_level(problem, kTokensOnly, flow, floor);
  place_whole(problem, flow);
  level_tokens(problem, kTokensOnly, flow, floor);
  return flow.amounts();
}

}  // namespace tempod::inline solver
