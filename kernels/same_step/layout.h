// Where same-step dispatch keeps things: in a layer's record, and in the memory of one search.
//
// A link is one replica of an expert that has several: an edge between that expert and a rank. An
// expert's links are consecutive and it has at least two, so first_link / 2 is unique to it. Arrays
// of shape [replicated] are indexed by that number.
#pragma once

#include <bit>

#include "kernels/route_math.h"
#include "proto/rules/same_step.h"

namespace tempod::inline kernels {

// A block of threads takes one segment of a batch. A batch of several needs a launch to count them.
inline constexpr int kSegmentTokens = 256;
inline constexpr int kMostSegments = 256;  // larger batches go by the table
inline constexpr int kStartsInWarp = 32;
inline constexpr int kMostStarts = 4 * kStartsInWarp;
// Every GPU from sm_80 on gives a block this much shared memory.
inline constexpr int kMostSearchBytes = 99 << 10;

inline constexpr std::uint16_t kNoLink = 0xffff;

struct alignas(16) ReplicaLink {
  std::uint16_t expert, first, replicas;  // of its expert; 0 replicas mean no link
  std::uint16_t position;                 // in replica order
  std::uint16_t slot, rank;
};

// The two lines of the cost model, in the unit of RankCost.
template <typename Number>
struct alignas(2 * sizeof(Number)) Lines {
  Number memory, compute;
};
using LineTimes = Lines<std::uint32_t>;

// The effect of sending all of an expert's tokens to one link.
struct alignas(16) WholeExpert {
  LineTimes added;     // to its rank's times
  std::uint32_t row;   // where its rank's row starts in start_lines
  std::uint32_t link;  // its expert's number of replicas << 16 | the link
};

struct alignas(16) TokenMove {
  std::uint32_t priority;  // 0 for no move
  std::uint32_t to_link, to_rank, tokens;
};

struct SearchLayout {
  SearchLayout(int ranks, int experts, int slots)
      : ranks(ranks),
        experts(experts),
        slots(slots),
        links(2 * (slots - experts)),
        rank_reciprocal(reciprocal_of(slots / ranks)),
        link_mask(std::bit_ceil(links + 1U) - 1) {
    // More starts are free up to a warp for each of an SM's schedulers, if there is the memory.
    for (starts = kMostStarts; lay_out(), !fits() && starts > kStartsInWarp;) starts /= 2;
  }

  bool fits() const { return (layer().chunks + chunks) * sizeof(Chunk) <= kMostSearchBytes; }

  // After its cuts, a record has:
  //   search  uint32[]          the tile's reciprocal, then SearchWords; all 0 for a table alone
  //   links   ReplicaLink[links]       experts with fewer replicas first
  //   firsts  uint16[experts]   each one's first link, or kNoLink
  LayerLayout layer() const {
    return {experts, slots, chunks_for((1 + search_words_for(ranks)) * sizeof(std::uint32_t)),
            links + chunks_for(experts * sizeof(std::uint16_t))};
  }

  int ranks = 0, experts = 0, slots = 0, links = 0, starts = 0;
  std::uint32_t rank_reciprocal = 0;  // of the slots in a rank
  std::uint32_t link_mask = 0;        // enough low bits for the number of links

  // A search's memory, in chunks. See SearchMemory.
  struct Offsets {
    int counts, totals, earlier, by_slot, token_bits, fixed, times, active, priorities, scalars;
    int targets, table_tokens, tokens, plan, whole_experts, active_experts, moves, start_lines,
        start_picks, start_times;
  } at = {};
  int zeroed_chunks = 0;  // those before `targets`, which must start as zeros
  int chunks = 0;

 private:
  void lay_out() {
    chunks = 0;
    const auto take = [this](int words) {
      const int start = chunks;
      chunks += chunks_for(words * sizeof(std::uint32_t));
      return start;
    };
    const int most_replicated = links / 2;
    at = {.counts = take(experts),
          .totals = take(experts),
          .earlier = take(most_replicated),
          .by_slot = take(slots),
          .token_bits = take(most_replicated * kSegmentTokens / 32),
          .fixed = take(2 * ranks),
          .times = take(2 * ranks),
          .active = take(most_replicated / 32 + 1),
          .priorities = take(2 * ranks),
          .scalars = take(4),
          .targets = take(experts),
          .table_tokens = take(links),
          .tokens = take(links),
          .plan = take(links),
          .whole_experts = take(4 * links),
          .active_experts = take(4 * links),
          .moves = take(4 * links),
          .start_lines = take(2 * ranks * starts),
          .start_picks = take(most_replicated * starts / 2),
          .start_times = take(starts)};
    zeroed_chunks = at.targets;
  }
};

// A record's parts that only a search reads.
struct SearchView {
  TEMPOD_HOST_DEVICE SearchView(const Chunk* record, const LayerLayout& layer, int links)
      : words(reinterpret_cast<const std::uint32_t*>(record + layer.cuts_at + layer.cut_chunks)),
        costs(reinterpret_cast<const RankCost*>(words + 1 + kFirstCostWord)),
        links(reinterpret_cast<const ReplicaLink*>(record + layer.cuts_at + layer.table_chunks)),
        firsts(reinterpret_cast<const std::uint16_t*>(this->links + links)) {}

  TEMPOD_HOST_DEVICE std::uint32_t tile_reciprocal() const { return words[0]; }
  TEMPOD_HOST_DEVICE std::uint32_t tile() const { return words[1 + kTileWord]; }  // 0: no search
  TEMPOD_HOST_DEVICE int rounds() const { return static_cast<int>(words[1 + kRoundsWord]); }

  const std::uint32_t* words;
  const RankCost* costs;  // [ranks]
  const ReplicaLink* links;
  const std::uint16_t* firsts;
};

// A target of kSplitTarget + first_link marks an expert whose tokens go to several slots.
inline constexpr std::uint32_t kSplitTarget = 2 << 16;

struct SearchMemory {
  struct Scalars {
    std::uint32_t table_time;  // the makespan of the table's split
    std::uint32_t best_start;  // the complement of its score and number, so that the largest wins
    std::uint32_t rounds_with_moves;
    std::uint32_t checksum;
  };

  TEMPOD_HOST_DEVICE SearchMemory(Chunk* memory, const SearchLayout::Offsets& at)
      : counts(as<std::uint32_t>(memory + at.counts)),
        totals(as<std::uint32_t>(memory + at.totals)),
        earlier(as<std::uint32_t>(memory + at.earlier)),
        by_slot(as<std::uint32_t>(memory + at.by_slot)),
        token_bits(as<std::uint32_t>(memory + at.token_bits)),
        fixed(as<LineTimes>(memory + at.fixed)),
        times(as<LineTimes>(memory + at.times)),
        active(as<std::uint32_t>(memory + at.active)),
        priorities(as<std::uint32_t>(memory + at.priorities)),
        scalars(as<Scalars>(memory + at.scalars)),
        targets(as<std::uint32_t>(memory + at.targets)),
        table_tokens(as<std::uint32_t>(memory + at.table_tokens)),
        tokens(as<std::uint32_t>(memory + at.tokens)),
        plan(as<std::uint32_t>(memory + at.plan)),
        whole_experts(as<WholeExpert>(memory + at.whole_experts)),
        active_experts(as<WholeExpert>(memory + at.active_experts)),
        moves(as<TokenMove>(memory + at.moves)),
        start_lines(as<LineTimes>(memory + at.start_lines)),
        start_picks(as<std::uint16_t>(memory + at.start_picks)),
        start_times(as<std::uint32_t>(memory + at.start_times)) {}

  template <typename Value>
  static TEMPOD_HOST_DEVICE Value* as(Chunk* chunk) {
    return reinterpret_cast<Value*>(chunk);
  }

  std::uint32_t* counts;      // [experts], in this segment
  std::uint32_t* totals;      // [experts], in a batch of several segments
  std::uint32_t* earlier;     // [replicated]: tokens in the segments before this one
  std::uint32_t* by_slot;     // [slots], in this segment
  std::uint32_t* token_bits;  // [replicated][kSegmentTokens bits]: the tokens that picked it
  LineTimes* fixed;           // [ranks]: what the experts with one slot add
  LineTimes* times;           // [ranks]: what the table's split adds; later the search's times
  std::uint32_t* active;      // [replicated bits]: the experts with tokens
  std::uint32_t* priorities;  // [2][ranks]: of each one's best move, in even and odd rounds
  Scalars* scalars;
  std::uint32_t* targets;       // [experts]: the slot for all its tokens, or see kSplitTarget
  std::uint32_t* table_tokens;  // [links]
  std::uint32_t* tokens;        // [links]: the search's split so far
  std::uint32_t* plan;          // [links]: the better of those two
  WholeExpert* whole_experts;   // [links]
  WholeExpert* active_experts;  // [active][2]: their first two links, to save a lookup
  TokenMove* moves;             // [links]: the best from each in this round
  LineTimes* start_lines;       // [ranks][starts]; the team chooses the order within a row
  std::uint16_t* start_picks;   // [active][starts]: the link that each start chose
  std::uint32_t* start_times;   // [starts]
};

}  // namespace tempod::inline kernels
