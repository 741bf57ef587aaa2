// Splits one batch's tokens among replicas, so that the slowest rank ends soon. The kernel and its
// CPU twin both run this source.
//
// 1. Many greedy starts. Each goes once over the replicated experts with tokens, and gives all of
//    an expert's tokens to the rank that would finish soonest. Starts differ in their order and in
//    the noise that they add to that comparison.
// 2. Rounds of moves, from the best start. Each link (see layout.h) proposes a move to its expert's
//    least busy rank: all its tokens, its last tile, or enough to even out the two ranks' compute.
//    A move must speed up the slower of the two, and is made if it has the highest priority on
//    both. So the makespan never rises.
// 3. If the table's split is still faster, that is the plan.
//
// A start costs O(ranks + links), and a round O(links * replicas) over all threads.
//
// A Team is the threads that run it: `each` and `each_start` share out independent items, `sync`
// ends a phase, and `add`, `update_max` and `set_bits` are atomic. Those commute, so the result
// does not depend on the team. Team::Lanes holds one value for each start that a thread runs at
// once: one on a GPU, and a SIMD vector on a CPU.
#pragma once

#include "kernels/same_step/layout.h"
#include "proto/rules/cost_lines.h"

namespace tempod::inline kernels {

// These also take vectors.
template <typename Number>
TEMPOD_HOST_DEVICE Number larger(Number x, Number y) {
  return x > y ? x : y;
}
template <typename Number>
TEMPOD_HOST_DEVICE Number smaller(Number x, Number y) {
  return x < y ? x : y;
}

TEMPOD_HOST_DEVICE LineTimes operator+(LineTimes x, LineTimes y) {
  return {x.memory + y.memory, x.compute + y.compute};
}
TEMPOD_HOST_DEVICE LineTimes operator-(LineTimes x, LineTimes y) {
  return {x.memory - y.memory, x.compute - y.compute};
}
TEMPOD_HOST_DEVICE std::uint32_t time_of(LineTimes lines) {
  return larger(lines.memory, lines.compute);
}

class BatchSearch {
 public:
  // `counts` is [experts], and the memory starts as SearchLayout says.
  TEMPOD_HOST_DEVICE BatchSearch(const SearchLayout& layout, const LayerView& layer,
                                 const SearchView& view, const SearchMemory& memory,
                                 const std::uint32_t* counts)
      : layout_(layout), layer_(layer), view_(view), memory_(memory), counts_(counts) {}

  // The first phase, which a larger team may share: each rank's load from experts with one slot,
  // and from the table's split. Sync before run().
  template <typename Team>
  TEMPOD_HOST_DEVICE void compute_loads(const Team& team) const {
    team.each(layout_.links + layout_.experts, [&](int item) {
      item < layout_.links ? load_link(team, item) : load_expert(team, item - layout_.links);
    });
  }

  // The rest. It leaves the plan in `plan` and `targets`; sync before reading them.
  template <typename Team>
  TEMPOD_HOST_DEVICE void run(const Team& team) const {
    start(team);
    const int rounds = smaller(view_.rounds(), kMaxSearchRounds);
    if (rounds > 0) team.sync();
    for (int round = 0; round < rounds && improve(team, round);) ++round;
    finish(team, rounds > 0);
  }

  // The three phases of run(), for callers that read the plan after each round.
  template <typename Team>
  TEMPOD_HOST_DEVICE void start(const Team& team) const {
    team.each(layout_.links, [&](int link) { list_active_expert(link); });
    team.each(layout_.ranks, [&](int rank) {
      team.update_max(&memory_.scalars->table_time,
                      time_of(memory_.times[rank] + fixed_times(rank)));
    });
    team.sync();
    team.each_start(layout_.starts, [&](int first) { run_greedy_start(team, first); });
    team.sync();
    adopt_best_start(team);
  }

  // Returns whether any tokens moved.
  template <typename Team>
  TEMPOD_HOST_DEVICE bool improve(const Team& team, int round) const {
    std::uint32_t* const priorities = memory_.priorities + round % 2 * layout_.ranks;
    team.each(layout_.links, [&](int from) {
      const TokenMove move = memory_.moves[from] = best_move(from);
      if (move.priority == 0) return;
      team.update_max(&priorities[view_.links[from].rank], move.priority);
      team.update_max(&priorities[move.to_rank], move.priority);
      team.update_max(&memory_.scalars->rounds_with_moves, round + 1);
    });
    team.sync();
    if (memory_.scalars->rounds_with_moves <= static_cast<std::uint32_t>(round)) return false;
    team.each(layout_.links, [&](int from) {
      const TokenMove move = memory_.moves[from];
      const int rank = view_.links[from].rank;
      if (move.priority == 0 || priorities[rank] != move.priority ||
          priorities[move.to_rank] != move.priority)
        return;
      set_tokens(from, rank, memory_.tokens[from] - move.tokens);
      set_tokens(move.to_link, move.to_rank, memory_.tokens[move.to_link] + move.tokens);
    });
    std::uint32_t* const next_priorities = memory_.priorities + (round + 1) % 2 * layout_.ranks;
    team.each(layout_.ranks, [&](int rank) { next_priorities[rank] = 0; });
    team.sync();
    return true;
  }

  // Without rounds it needs no sync first, since each thread reads what it wrote itself.
  template <typename Team>
  TEMPOD_HOST_DEVICE void finish(const Team& team, bool after_rounds) const {
    std::uint32_t makespan = after_rounds ? 0 : memory_.start_times[best_start()];
    TEMPOD_ROLLED
    for (int rank = 0; after_rounds && rank < layout_.ranks; ++rank) {
      makespan = larger(makespan, time_of(memory_.times[rank]));
    }
    // A tie goes to the search, which activates fewer slots.
    const bool table_wins = memory_.scalars->table_time < makespan;
    team.each(layout_.links, [&](int index) {
      const ReplicaLink link = view_.links[index];
      const std::uint32_t tokens = (table_wins ? memory_.table_tokens : memory_.tokens)[index];
      memory_.plan[index] = tokens;
      if (tokens > 0 && tokens == counts_[link.expert]) memory_.targets[link.expert] = link.slot;
    });
  }

  // The slot for the expert's token number `ordinal`, from 0. Whatever the plan holds, it is one of
  // the expert's own.
  TEMPOD_HOST_DEVICE int slot_of_split(std::uint32_t target, std::uint32_t ordinal) const {
    int link = static_cast<int>(target - kSplitTarget);
    TEMPOD_ROLLED
    for (const int last = link + view_.links[link].replicas - 1;
         link < last && ordinal >= memory_.plan[link]; ++link) {
      ordinal -= memory_.plan[link];
    }
    return view_.links[link].slot;
  }

 private:
  // A move must save a 2,048th of the pair's time, or it would not pay for its round.
  static constexpr int kLeastGainShift = 11;

  // What a slot with these tokens adds to a rank.
  TEMPOD_HOST_DEVICE LineTimes slot_times(const RankCost& cost, std::uint32_t tokens) const {
    const std::uint32_t later_tiles = multiply_high(tokens, view_.tile_reciprocal());
    return {tokens > 0 ? memory_added<std::uint32_t>(cost, 1, later_tiles) : 0,
            compute_added<std::uint32_t>(cost, tokens)};
  }

  TEMPOD_HOST_DEVICE LineTimes fixed_times(int rank) const {
    const RankCost& cost = view_.costs[rank];
    return memory_.fixed[rank] +
           LineTimes{memory_line<std::uint32_t>(cost, 0), compute_line<std::uint32_t>(cost, 0)};
  }

  template <typename Team>
  static TEMPOD_HOST_DEVICE void add_times(const Team& team, LineTimes& sum, LineTimes added) {
    team.add(&sum.memory, added.memory);
    team.add(&sum.compute, added.compute);
  }

  template <typename Team>
  TEMPOD_HOST_DEVICE void load_expert(const Team& team, int expert) const {
    const std::uint32_t count = counts_[expert];
    const std::uint32_t first = view_.firsts[expert];
    const std::uint32_t slot = layer_.slots[layer_.entries[expert] & 0xffff];
    memory_.targets[expert] = count > 0 && first != kNoLink ? kSplitTarget + first : slot;
    if (count == 0 || first != kNoLink) return;
    const std::uint32_t rank = multiply_high(slot + 1, layout_.rank_reciprocal);
    add_times(team, memory_.fixed[rank], slot_times(view_.costs[rank], count));
  }

  // Gives the link the table's share, to the nearest token.
  template <typename Team>
  TEMPOD_HOST_DEVICE void load_link(const Team& team, int index) const {
    const ReplicaLink link = view_.links[index];
    const std::uint32_t count = link.replicas > 0 ? counts_[link.expert] : 0;
    memory_.table_tokens[index] = 0;
    if (count == 0) return;
    const auto tokens_below = [count](std::uint64_t cut) {
      return static_cast<std::uint32_t>((count * cut + (1 << kDrawBits) / 2) >> kDrawBits);
    };
    const bool is_first = index == link.first;
    const std::uint32_t tokens = tokens_below(layer_.cuts[link.position]) -
                                 (is_first ? 0 : tokens_below(layer_.cuts[link.position - 1]));
    const RankCost cost = view_.costs[link.rank];
    memory_.table_tokens[index] = tokens;
    memory_.whole_experts[index] = {slot_times(cost, count),
                                    static_cast<std::uint32_t>(link.rank * layout_.starts),
                                    std::uint32_t{link.replicas} << 16 | index};
    add_times(team, memory_.times[link.rank], slot_times(cost, tokens));
    if (is_first) team.set_bits(&memory_.active[index / 64], 1U << index / 2 % 32);
  }

  TEMPOD_HOST_DEVICE bool is_active(const ReplicaLink& link) const {
    return link.replicas > 0 && counts_[link.expert] > 0;
  }

  TEMPOD_HOST_DEVICE void list_active_expert(int index) const {
    const ReplicaLink link = view_.links[index];
    if (index != link.first || !is_active(link)) return;
    const int position = bits_before(memory_.active, index / 2);
    memory_.active_experts[2 * position] = memory_.whole_experts[index];
    memory_.active_experts[2 * position + 1] = memory_.whole_experts[index + 1];
  }

  // Runs the starts from `first` on. Those of one warp share an order, so that on a GPU they never
  // diverge, and on a CPU they are one vector.
  template <typename Team>
  TEMPOD_HOST_DEVICE void run_greedy_start(const Team& team, int first) const {
    using Lanes = Team::Lanes;
    struct Placed {
      Lanes key, memory, compute, row, link;
    };
    const int starts = layout_.starts;
    LineTimes* const lines = memory_.start_lines + first;
    std::uint16_t* const picks = memory_.start_picks + first;
    Lanes most_memory = {}, most_compute = {};
    for (int rank = 0; rank < layout_.ranks; ++rank) {
      const LineTimes fixed = fixed_times(rank);
      const Lines<Lanes> all{Lanes{} + fixed.memory, Lanes{} + fixed.compute};
      Team::store_lines(lines + rank * starts, all);
      most_memory = larger(most_memory, all.memory);
      most_compute = larger(most_compute, all.compute);
    }

    // A warp's noise runs from an eighth of an active slot's time up to four of them. An expert's
    // first link gets the mean, which saves a draw.
    const Lanes number = Team::numbers_from(first);
    const Lanes amplitude = (number % kStartsInWarp + 1) * view_.costs[0].b >> 11;
    const Lanes mean_noise = 128 * amplitude;
    Lanes random = (number + 1) * 0x9e3779b9U;
    const auto placed_on = [&](const WholeExpert& whole, Lanes noise) {
      const Lines<Lanes> before = Team::load_lines(lines + whole.row);
      const Lanes memory = before.memory + whole.added.memory;
      const Lanes compute = before.compute + whole.added.compute;
      return Placed{larger(memory, compute) + noise, memory, compute, Lanes{} + whole.row,
                    Lanes{} + whole.link};
    };
    const auto better = [&](const Placed& x, const WholeExpert& other) {
      random = random * 1664525U + 1013904223U;
      const Placed y = placed_on(other, (random >> 24) * amplitude);
      const auto second = y.key < x.key;
      return Placed{second ? y.key : x.key, second ? y.memory : x.memory,
                    second ? y.compute : x.compute, second ? y.row : x.row,
                    second ? y.link : x.link};
    };

    // Each warp visits the experts in its own order: forwards or backwards, from an end or from the
    // middle.
    const int active_experts = bits_before(memory_.active, layout_.links / 2);
    const int warp = first / kStartsInWarp;
    const int stride = warp % 2 == 0 ? 1 : active_experts - 1;
    const auto wrapped = [active_experts](int position) {
      return position < active_experts ? position : position - active_experts;
    };
    int next = wrapped(warp / 2 * (active_experts / 2) + warp % 2 * stride);
    WholeExpert one = {}, two = {};
    if (active_experts > 0)
      one = memory_.active_experts[2 * next], two = memory_.active_experts[2 * next + 1];
    TEMPOD_ROLLED
    for (int left = active_experts; left > 0; --left) {
      Placed best = better(placed_on(one, mean_noise), two);
      const std::uint32_t links = one.link;
      const int position = next;
      // Prefetches the next expert, so that a GPU waits only for the ranks' times.
      next = wrapped(position + stride);
      one = memory_.active_experts[2 * next], two = memory_.active_experts[2 * next + 1];
      TEMPOD_ROLLED
      for (std::uint32_t replica = 2; replica < links >> 16; ++replica) {
        best = better(best, memory_.whole_experts[(links & 0xffff) + replica]);
      }
      Team::scatter_lines(lines, best.row, {best.memory, best.compute});
      Team::store_low_halves(picks + position * starts, best.link);
      most_memory = larger(most_memory, best.memory);
      most_compute = larger(most_compute, best.compute);
    }
    const Lanes makespan = larger(most_memory, most_compute);
    Team::store(memory_.start_times + first, makespan);
    // Later moves fix uneven compute far more easily than too many active slots, so the memory line
    // counts twice.
    const Lanes score = makespan + most_memory;
    team.update_max(&memory_.scalars->best_start,
                    Team::largest(~((score & ~(kMostStarts - 1U)) | number)));
  }

  TEMPOD_HOST_DEVICE int best_start() const {
    return static_cast<int>(~memory_.scalars->best_start % kMostStarts);
  }

  template <typename Team>
  TEMPOD_HOST_DEVICE void adopt_best_start(const Team& team) const {
    const int best = best_start();
    team.each(layout_.links, [&](int index) {
      const ReplicaLink link = view_.links[index];
      const int position = bits_before(memory_.active, link.first / 2);
      const bool picked =
          is_active(link) && memory_.start_picks[position * layout_.starts + best] == index;
      memory_.tokens[index] = picked ? counts_[link.expert] : 0;
    });
    team.each(layout_.ranks, [&](int rank) {
      memory_.times[rank] = Team::lines_of(memory_.start_lines + rank * layout_.starts, best);
    });
  }

  // The expert's link on the least busy other rank, or `from` if it has none on another rank.
  TEMPOD_HOST_DEVICE int least_busy_link(int from, const ReplicaLink& source) const {
    int best = from;
    std::uint32_t best_time = ~0U;
    TEMPOD_ROLLED
    for (int link = source.first; link < source.first + source.replicas; ++link) {
      const int rank = view_.links[link].rank;
      const std::uint32_t activation = memory_.tokens[link] == 0 ? view_.costs[rank].b : 0;
      const std::uint32_t time = time_of(memory_.times[rank] + LineTimes{activation, 0});
      if (rank != source.rank && time < best_time) best = link, best_time = time;
    }
    return best;
  }

  TEMPOD_HOST_DEVICE TokenMove best_move(int from) const {
    const ReplicaLink source = view_.links[from];
    const std::uint32_t held = memory_.tokens[from];
    const int to = held > 0 ? least_busy_link(from, source) : from;
    if (to == from) return {};
    const std::uint32_t to_rank = view_.links[to].rank, had = memory_.tokens[to];
    const RankCost from_cost = view_.costs[source.rank], to_cost = view_.costs[to_rank];
    const LineTimes from_times = memory_.times[source.rank], to_times = memory_.times[to_rank];
    const LineTimes from_rest = from_times - slot_times(from_cost, held);
    const LineTimes to_rest = to_times - slot_times(to_cost, had);

    const std::uint32_t before = larger(time_of(from_times), time_of(to_times));
    std::uint32_t after = before - (before >> kLeastGainShift), moved = 0;
    const auto try_moving = [&](std::uint32_t tokens) {
      tokens = smaller(tokens, held);
      const std::uint32_t time = larger(time_of(from_rest + slot_times(from_cost, held - tokens)),
                                        time_of(to_rest + slot_times(to_cost, had + tokens)));
      if (time < after) after = time, moved = tokens;
    };
    try_moving(held);
    try_moving(held - multiply_high(held, view_.tile_reciprocal()) * view_.tile());
    try_moving((larger(from_times.compute, to_times.compute) - to_times.compute) /
               larger(from_cost.beta + to_cost.beta, 1U));
    if (moved == 0) return {};
    // Slow pairs of ranks and large gains go first. The low bits hold the link, so no two
    // priorities are equal.
    const std::uint32_t priority = ((2 * before - after) & ~layout_.link_mask) | (from + 1);
    return {priority, static_cast<std::uint32_t>(to), to_rank, moved};
  }

  TEMPOD_HOST_DEVICE void set_tokens(std::uint32_t link, std::uint32_t rank,
                                     std::uint32_t tokens) const {
    const RankCost cost = view_.costs[rank];
    memory_.times[rank] =
        memory_.times[rank] - slot_times(cost, memory_.tokens[link]) + slot_times(cost, tokens);
    memory_.tokens[link] = tokens;
  }

  const SearchLayout& layout_;
  const LayerView layer_;
  const SearchView view_;
  const SearchMemory memory_;
  const std::uint32_t* const counts_;
};

}  // namespace tempod::inline kernels
