#include "daemon/solver/batch/token_lp.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/solver/batch/flow.h"

namespace tempod {
namespace {

std::int64_t tokens_at(double level, double speed) {
  return static_cast<std::int64_t>(level * speed);
}

// The least level at which `ranks` hold their present load.
double level_for(const Problem& problem, const Flow& flow, std::span<const int> ranks) {
  const Cluster& cluster = problem.cluster();
  std::int64_t load = 0;
  double speed = 0;
  for (const int rank : ranks) {
    load += problem.fixed(rank).tokens + flow.load(rank);
    speed += cluster.speed(rank);
  }
  if (cluster.speeds.empty()) return std::ceil(load / speed);
  // Rounding down costs each rank less than a token, which brackets the level.
  double low = (load - 1) / speed;
  double high = (load + std::ssize(ranks) + 1) / speed;
  for (int step = 0; step < 48; ++step) {
    const double level = (low + high) / 2;
    std::int64_t held = 0;
    for (const int rank : ranks) held += tokens_at(level, cluster.speed(rank));
    (held >= load ? high : low) = level;
  }
  return high;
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

void set_level(const Problem& problem, Flow& flow, double level) {
  for (int rank = 0; rank < problem.ranks(); ++rank) {
    const std::int64_t held = tokens_at(level, problem.cluster().speed(rank));
    flow.set_capacity(rank, std::max<std::int64_t>(held - problem.fixed(rank).tokens, 0));
  }
}

}  // namespace

Split split_token_lp(const Problem& problem) {
  std::vector<int> ranks(problem.ranks());
  std::iota(ranks.begin(), ranks.end(), 0);
  double level = 0;
  for (const int rank : ranks) {
    level = std::max(level, problem.fixed(rank).tokens / problem.cluster().speed(rank));
  }
  Flow flow(problem);
  set_level(problem, flow, level);
  place_whole(problem, flow);
  set_level(problem, flow, std::max(level, level_for(problem, flow, ranks)));
  for (const int rank : ranks) {
    while (!flow.drain(rank)) set_level(problem, flow, level_for(problem, flow, flow.cut()));
  }
  return flow.amounts();
}

}  // namespace tempod
