// What an engine does without tempod. The client falls back to it, and gains are stated against it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "proto/rules/replicas.h"

namespace tempod {

enum class Baseline : std::uint32_t { kUniform = 0, kNearest = 1 };

// [slots]: the part of its expert's tokens that each slot gets. Empty slots get 0.
using Shares = std::vector<double>;

// Equal shares among those replicas of each expert whose `distance(slot)` is least.
template <typename Distance>
Shares shares_among_closest(const Replicas& replicas, int slots, Distance distance) {
  Shares shares(slots);
  for (int expert = 0; expert < replicas.experts(); ++expert) {
    const auto held = replicas.of(expert);
    const int least = distance(*std::ranges::min_element(held, {}, distance));
    const auto closest = std::ranges::count(held, least, distance);
    for (const int slot : held) shares[slot] = distance(slot) == least ? 1.0 / closest : 0;
  }
  return shares;
}

inline Shares uniform_shares(const Replicas& replicas, int slots) {
  return shares_among_closest(replicas, slots, [](int) { return 0; });
}

// For tokens that start on rank `source`: the same rank, else the same node, else spread evenly.
inline Shares nearest_shares(const Replicas& replicas, int slots, int ranks, int ranks_per_node,
                             int source) {
  return shares_among_closest(replicas, slots, [=](int slot) {
    const int rank = slot / (slots / ranks);
    if (rank == source) return 0;
    return rank / ranks_per_node == source / ranks_per_node ? 1 : 2;
  });
}

}  // namespace tempod
