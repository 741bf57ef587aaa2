#include "daemon/solver/batch/baselines.h"

#include <algorithm>
#include <utility>

namespace tempod::inline solver {

Dispatch dispatch_uniform(const Placement& placement, std::span<const Count> counts) {
  Dispatch tokens(placement.slots());
  for (int expert = 0; expert < placement.experts(); ++expert) {
    const auto slots = placement.replicas().of(expert);
    const auto replicas = static_cast<Count>(slots.size());
    for (Count replica = 0; replica < replicas; ++replica) {
      tokens[slots[replica]] = counts[expert] / replicas + (replica < counts[expert] % replicas);
    }
  }
  return tokens;
}

Dispatch dispatch_static(const Placement& placement, std::span<const Count> counts) {
  Dispatch tokens(placement.slots());
  for (int expert = 0; expert < placement.experts(); ++expert) {
    tokens[placement.replicas().of(expert).front()] = counts[expert];
  }
  return tokens;
}

Split split_metro(const Problem& problem) {
  std::vector<RankLoad> loads(problem.ranks());
  for (int rank = 0; rank < problem.ranks(); ++rank) loads[rank] = problem.fixed(rank);
  // The method leaves the order and the ties open. Both are settled in its favour: experts with
  // the fewest ranks to pick from go first, and ties go to the rank with fewer tokens.
  const auto choices = problem.choices();
  std::vector<int> order = problem.heaviest_first();
  std::ranges::stable_sort(order, {}, [&](int i) { return choices[i].end - choices[i].begin; });
  const auto load_key = [&](int link) {
    const int rank = problem.rank_of(link);
    return std::pair((loads[rank].active + 1) / problem.cluster().speed(rank), loads[rank].tokens);
  };

  Split split(problem.links().size());
  for (const int index : order) {
    const Choice& choice = choices[index];
    int best = choice.begin;
    for (int link = best + 1; link < choice.end; ++link) {
      if (load_key(link) < load_key(best)) best = link;
    }
    split[best] = choice.tokens;
    RankLoad& load = loads[problem.rank_of(best)];
    load = load + problem.load_of(best, choice.tokens);
  }
  return split;
}

Split split_round_robin(const Problem& problem) {
  Split split(problem.links().size());
  int turn = 0;
  for (const int index : problem.heaviest_first()) {
    const Choice& choice = problem.choices()[index];
    int link = choice.begin;
    while (link < choice.end && problem.rank_of(link) < turn) ++link;
    if (link == choice.end) link = choice.begin;
    split[link] = choice.tokens;
    turn = problem.rank_of(link) + 1;
  }
  return split;
}

}  // namespace tempod::inline solver
