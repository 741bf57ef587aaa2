// What tempod and the ranks tell each other for same-step dispatch, in which the route kernel
// splits the batch in hand. See docs/same-step.md.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tempod {

inline constexpr int kMaxSearchRounds = 64;
// Probation: this many steps of a size class must agree on all ranks before its batches are
// searched.
inline constexpr int kProbationSteps = 32;

// One rank's memory and compute lines of the cost model, divided by its speed. They are integers,
// in a unit of time that tempod chooses, so that every device computes the same bits.
struct RankCost {
  std::uint32_t a, b, b2, c, beta;
};

// The search parameters in a table row: the tile size, the most rounds of moves, and
// RankCost[ranks]. Empty if the layer is routed by its table alone.
using SearchWords = std::vector<std::uint32_t>;

inline constexpr int kTileWord = 0, kRoundsWord = 1, kFirstCostWord = 2;

constexpr int search_words_for(int ranks) {
  return kFirstCostWord + ranks * static_cast<int>(sizeof(RankCost) / sizeof(std::uint32_t));
}

// Any costs give a right output, so only what bounds the kernel's work is checked.
inline bool is_valid_search(std::span<const std::uint32_t> words, int ranks) {
  return std::ssize(words) == search_words_for(ranks) && words[kTileWord] > 0 &&
         words[kRoundsWord] <= kMaxSearchRounds;
}

// What the ranks' checksums have shown so far. Bit c is set once size class c has passed its
// probation. After one mismatch it is kLatched alone, for the rest of the launch.
using Agreement = std::uint32_t;
inline constexpr Agreement kLatched = 1U << 31;

constexpr bool has_passed(Agreement agreement, int size_class) {
  return (agreement >> size_class & 1) != 0;
}

}  // namespace tempod
