#include "daemon/solver/batch/tempo_fast.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "daemon/solver/batch/baselines.h"
#include "daemon/solver/batch/schedule.h"
#include "daemon/solver/batch/token_lp.h"

namespace tempod::inline solver {
namespace {

constexpr int kMaxMoves = 300;
constexpr int kMaxMovesWithoutGain = 100;
constexpr int kMaxCandidates = 200'000;  // ends the search early only where experts are widely held
constexpr double kSwitchMargin = 0.01;

struct Move {
  int from = -1;
  int to = -1;
  std::int64_t tokens = 0;
};

// Calls `visit` with each move of a whole share off `rank`, until it returns true.
template <typename Visit>
bool any_whole_move(const Schedule& schedule, int rank, Visit visit) {
  const Problem& problem = schedule.problem();
  for (const int from : problem.links_of(rank)) {
    if (schedule.split()[from] == 0) continue;
    const Choice& choice = problem.choice_of(from);
    for (int to = choice.begin; to < choice.end; ++to) {
      if (to != from && visit(Move{from, to, schedule.split()[from]})) return true;
    }
  }
  return false;
}

// Hands one activation of `source` to a rank that has fewer, directly or through one other rank,
// if no rank on the way ends above the source's present time.
bool move_one_activation(Schedule& schedule, int source, std::vector<bool>& relayed) {
  const Problem& problem = schedule.problem();
  const Cluster& cluster = problem.cluster();
  const double limit = schedule.time(source);
  const auto ends_chain = [&](const Move& move) {
    const int rank = problem.rank_of(move.to);
    return (schedule.load(rank).active + 1) * cluster.speed(source) <
               schedule.load(source).active * cluster.speed(rank) &&
           schedule.time_with(move.to, move.tokens) <= limit;
  };
  const auto apply = [&](const Move& move) {
    schedule.move(move.from, move.to, move.tokens);
    return true;
  };
  if (any_whole_move(schedule, source, [&](const Move& m) { return ends_chain(m) && apply(m); })) {
    return true;
  }
  relayed.assign(problem.ranks(), false);
  return any_whole_move(schedule, source, [&](const Move& first) {
    const int relay = problem.rank_of(first.to);
    if (relayed[relay]) return false;
    relayed[relay] = true;
    const RankLoad load = schedule.load(relay) + schedule.change(first.to, first.tokens);
    return any_whole_move(schedule, relay, [&](const Move& second) {
      return ends_chain(second) &&
             cluster.time(relay, load + schedule.change(second.from, -second.tokens)) <= limit &&
             apply(second) && apply(first);
    });
  });
}

// Stage 2: evens out the ranks' numbers of active slots.
void balance_activations(Schedule& schedule) {
  std::vector<bool> relayed;
  for (int chains = 0, before = -1; before < chains && chains < kMaxMoves;) {
    before = chains;
    for (int rank = 0; rank < schedule.problem().ranks(); ++rank) {
      chains += move_one_activation(schedule, rank, relayed);
    }
  }
}

double time_after(const Schedule& schedule, const Move& move) {
  return std::max(schedule.time_with(move.from, -move.tokens),
                  schedule.time_with(move.to, move.tokens));
}

// The best part of `whole` to move. The giver's time falls and the taker's rises, so the best is
// where they cross, or at one of the giver's tile boundaries on either side.
Move best_part(const Schedule& schedule, const Move& whole) {
  std::int64_t low = 0;
  std::int64_t high = whole.tokens;
  const Schedule::TimeCurve giver = schedule.time_curve(whole.from);
  const Schedule::TimeCurve taker = schedule.time_curve(whole.to);
  const auto giver_slower = [&](std::int64_t part) { return giver(-part) > taker(part); };
  if (giver_slower(high)) return whole;
  while (high - low > 1) {
    const std::int64_t part = (low + high) / 2;
    (giver_slower(part) ? low : high) = part;
  }
  const std::int64_t tile = schedule.problem().cost().tile;
  const std::int64_t snapped = whole.tokens - (whole.tokens - high) / tile * tile;
  Move best = whole;
  double best_time = taker(whole.tokens);
  for (const std::int64_t part : {snapped, snapped - tile, low, high}) {
    if (part <= 0) continue;
    if (const double time = std::max(giver(-part), taker(part)); time < best_time) {
      best.tokens = part;
      best_time = time;
    }
  }
  return best;
}

// The least part of `whole` that makes its giver quicker: its last tile, or else all of it.
Move smallest_useful_part(const Schedule& schedule, const Move& whole) {
  const std::int64_t last_tile = (whole.tokens - 1) % schedule.problem().cost().tile + 1;
  const bool relieves = schedule.time_with(whole.from, -last_tile) <
                        schedule.time(schedule.problem().rank_of(whole.from));
  return {whole.from, whole.to, relieves ? last_tile : whole.tokens};
}

// The number of the move, from 1, in which each link last gave tokens away; 0 for never.
struct TabuList {
  std::vector<int> link;
  int now = 1;

  // Tokens that have just left a link would otherwise come straight back.
  bool forbids(int to) const { return link[to] > 0 && now - link[to] <= 1 + now % 5; }
};

// The move off `rank` that helps most, if any does.
Move best_move(const Schedule& schedule, int rank, const TabuList& tabu) {
  Move best;
  double best_time = schedule.time(rank);
  any_whole_move(schedule, rank, [&](const Move& whole) {
    if (tabu.forbids(whole.to) || schedule.time_with(whole.to, 1) >= best_time) return false;
    const Move move = best_part(schedule, whole);
    if (const double time = time_after(schedule, move); time < best_time) {
      best = move;
      best_time = time;
    }
    return false;
  });
  return best;
}

// A move that need not improve, to leave a local optimum. It goes to the link that gave tokens
// longest ago, and splits no new expert: an idle link takes the whole share.
Move sideways_move(const Schedule& schedule, int rank, const TabuList& tabu) {
  Move best;
  std::pair best_key(std::numeric_limits<int>::max(), 0.0);
  any_whole_move(schedule, rank, [&](const Move& whole) {
    if (tabu.forbids(whole.to)) return false;
    const Move move =
        schedule.split()[whole.to] == 0 ? whole : smallest_useful_part(schedule, whole);
    const std::pair key(tabu.link[move.to], time_after(schedule, move));
    if (key < best_key) {
      best = move;
      best_key = key;
    }
    return false;
  });
  return best;
}

// Stage 3: a tabu search from the slowest rank. Ranks often tie, so it goes on past a local
// optimum, and returns its best split.
Split relieve_bottleneck(Schedule& schedule) {
  const Problem& problem = schedule.problem();
  Split best;
  double best_time = std::numeric_limits<double>::infinity();
  TabuList tabu{std::vector<int>(problem.links().size())};
  int candidates = 0;
  for (int last_move = kMaxMoves;; ++tabu.now) {
    const int rank = schedule.bottleneck();
    if (schedule.time(rank) < best_time) {
      best = schedule.split();
      best_time = schedule.time(rank);
      last_move = std::min(tabu.now + kMaxMovesWithoutGain, kMaxMoves);
    }
    if (tabu.now > last_move || best_time <= problem.fixed_makespan()) return best;
    if (any_whole_move(schedule, rank,
                       [&](const Move&) { return ++candidates > kMaxCandidates; })) {
      return best;
    }
    Move move = best_move(schedule, rank, tabu);
    if (move.tokens == 0) move = sideways_move(schedule, rank, tabu);
    if (move.tokens == 0) continue;
    schedule.move(move.from, move.to, move.tokens);
    tabu.link[move.from] = tabu.now;
  }
}

}  // namespace

Schedule greedy_schedule(const Problem& problem) {
  Schedule schedule(problem);
  for (const int index : problem.heaviest_first()) {
    const Choice& choice = problem.choices()[index];
    std::pair best(schedule.time_with(choice.begin, choice.tokens), choice.begin);
    for (int link = choice.begin + 1; link < choice.end; ++link) {
      best = std::min(best, {schedule.time_with(link, choice.tokens), link});
    }
    schedule.add(best.second, choice.tokens);
  }
  return schedule;
}

Split split_tempo_fast(const Problem& problem) {
  Schedule schedule = greedy_schedule(problem);
  balance_activations(schedule);
  Split best = relieve_bottleneck(schedule);

  // Stage 4: take the token LP's or the round-robin split if it is clearly faster.
  double to_beat = problem.makespan_of(best) * (1 - kSwitchMargin);
  for (const auto rival : {split_token_lp, split_round_robin}) {
    if (to_beat <= problem.fixed_makespan()) break;
    Split split = rival(problem);
    if (const double time = problem.makespan_of(split); time < to_beat) {
      best = std::move(split);
      to_beat = time;
    }
  }
  return best;
}

}  // namespace tempod::inline solver
