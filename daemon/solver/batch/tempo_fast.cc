#include "daemon/solver/batch/tempo_fast.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "daemon/solver/batch/baselines.h"
#include "daemon/solver/batch/schedule.h"
#include "daemon/solver/batch/token_lp.h"

namespace tempod {
namespace {

constexpr int kMaxMoves = 300;
constexpr int kPatience = 100;  // moves with no new best
constexpr double kSwitchMargin = 0.01;

struct Move {
  int from = -1;
  int to = -1;
  std::int64_t tokens = 0;
};

// Stage 1: each expert whole to the replica that would finish first.
void seed(Schedule& schedule) {
  const Problem& problem = schedule.problem();
  for (const int index : problem.heaviest_first()) {
    const Choice& choice = problem.choices()[index];
    std::pair best(schedule.time_with(choice.begin, choice.tokens), choice.begin);
    for (int link = choice.begin + 1; link < choice.end; ++link) {
      best = std::min(best, {schedule.time_with(link, choice.tokens), link});
    }
    schedule.add(best.second, choice.tokens);
  }
}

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
bool shed_activation(Schedule& schedule, int source, std::vector<bool>& relayed) {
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

// Stage 2.
void balance_activations(Schedule& schedule) {
  std::vector<bool> relayed;
  for (int chains = 0, before = -1; before < chains && chains < kMaxMoves;) {
    before = chains;
    for (int rank = 0; rank < schedule.problem().ranks(); ++rank) {
      chains += shed_activation(schedule, rank, relayed);
    }
  }
}

double time_after(const Schedule& schedule, const Move& move) {
  return std::max(schedule.time_with(move.from, -move.tokens),
                  schedule.time_with(move.to, move.tokens));
}

// The best part of `whole` to move. The giver's time falls and the taker's rises, so the best is
// where they cross. It is then snapped to the giver's tiles, if that costs nothing.
Move best_part(const Schedule& schedule, const Move& whole) {
  std::int64_t low = 1;
  std::int64_t high = whole.tokens;
  while (high - low > 1) {
    const std::int64_t part = (low + high) / 2;
    const bool giver_slower =
        schedule.time_with(whole.from, -part) > schedule.time_with(whole.to, part);
    (giver_slower ? low : high) = part;
  }
  const std::int64_t tile = schedule.problem().cost().tile;
  const std::int64_t snapped = whole.tokens - (whole.tokens - high) / tile * tile;
  Move best = whole;
  for (const std::int64_t part : {snapped, std::max<std::int64_t>(snapped - tile, 1), low, high}) {
    const Move move{whole.from, whole.to, part};
    if (time_after(schedule, move) < time_after(schedule, best)) best = move;
  }
  return best;
}

// The least part of `whole` that makes its giver quicker: its last tile, or else all of it.
Move least_relief(const Schedule& schedule, const Move& whole) {
  const std::int64_t last_tile = (whole.tokens - 1) % schedule.problem().cost().tile + 1;
  const bool relieves = schedule.time_with(whole.from, -last_tile) <
                        schedule.time(schedule.problem().rank_of(whole.from));
  return {whole.from, whole.to, relieves ? last_tile : whole.tokens};
}

// When, counting moves from 1, each link and each rank last gave tokens away; 0 for never.
struct Recency {
  std::vector<int> link;
  std::vector<int> rank;
  int now = 1;

  // Tokens that have just left a link would otherwise come straight back.
  bool closed(int to) const { return link[to] > 0 && now - link[to] <= 1 + now % 5; }
};

// The best move off `rank`; if none helps, the one that harms least. Ties go to the taker that
// has been left alone longest.
Move best_move(const Schedule& schedule, int rank, const Recency& recency) {
  Move best;
  std::pair best_key(std::numeric_limits<double>::infinity(), 0);
  any_whole_move(schedule, rank, [&](const Move& whole) {
    if (recency.closed(whole.to)) return false;
    const double taker = schedule.time_with(whole.to, 1);
    if (taker > best_key.first) return false;
    Move move = taker < schedule.time(rank) ? best_part(schedule, whole) : whole;
    if (time_after(schedule, move) >= schedule.time(rank)) move = least_relief(schedule, whole);
    const std::pair key(time_after(schedule, move),
                        recency.rank[schedule.problem().rank_of(move.to)]);
    if (key < best_key) {
      best = move;
      best_key = key;
    }
    return false;
  });
  return best;
}

// Stage 3. Ranks often tie, so the search goes on past a local optimum, and keeps its best split.
Split relieve_bottleneck(Schedule& schedule) {
  const Problem& problem = schedule.problem();
  Split best;
  double best_time = std::numeric_limits<double>::infinity();
  Recency recency{std::vector<int>(problem.links().size()), std::vector<int>(problem.ranks())};
  for (int last_move = kMaxMoves;; ++recency.now) {
    const int rank = schedule.bottleneck();
    if (schedule.time(rank) < best_time) {
      best = schedule.split();
      best_time = schedule.time(rank);
      last_move = std::min(recency.now + kPatience, kMaxMoves);
    }
    if (recency.now > last_move || best_time <= problem.fixed_makespan()) return best;
    const Move move = best_move(schedule, rank, recency);
    if (move.tokens == 0) continue;
    schedule.move(move.from, move.to, move.tokens);
    recency.link[move.from] = recency.rank[rank] = recency.now;
  }
}

}  // namespace

Split split_tempo_fast(const Problem& problem) {
  Schedule schedule(problem);
  seed(schedule);
  balance_activations(schedule);
  Split best = relieve_bottleneck(schedule);

  // Stage 4.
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

}  // namespace tempod
