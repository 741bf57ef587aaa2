#include "tests/unit/batch/batches.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tempod {
namespace {

// Tries every way to place `left` tokens from the expert's `replica` on, then every later expert.
double least_makespan(const Batch& batch, Dispatch& tokens, int expert, int replica, Count left) {
  const auto slots = batch.placement.replicas().of(expert);
  if (replica + 1 == std::ssize(slots)) {
    tokens[slots[replica]] = left;
    if (++expert == batch.placement.experts()) {
      return makespan(batch.placement, batch.cluster, tokens);
    }
    return least_makespan(batch, tokens, expert, 0, batch.counts[expert]);
  }
  double least = std::numeric_limits<double>::infinity();
  for (Count taken = 0; taken <= left; ++taken) {
    tokens[slots[replica]] = taken;
    least = std::min(least, least_makespan(batch, tokens, expert, replica + 1, left - taken));
  }
  return least;
}

double count_dispatches(const Batch& batch) {
  double ways = 1;
  for (int expert = 0; expert < batch.placement.experts(); ++expert) {
    for (int bar = 1; bar < std::ssize(batch.placement.replicas().of(expert)); ++bar) {
      ways *= 1 + static_cast<double>(batch.counts[expert]) / bar;
    }
  }
  return ways;
}

}  // namespace

bool Batch::is_dispatch(const Dispatch& tokens) const {
  if (std::ssize(tokens) != placement.slots()) return false;
  std::vector<std::int64_t> served(counts.size());
  for (int slot = 0; slot < placement.slots(); ++slot) {
    const int expert = placement.phy2log()[slot];
    if (expert != kEmptySlot) {
      served[expert] += tokens[slot];
    } else if (tokens[slot] > 0) {
      return false;
    }
  }
  return std::ranges::equal(served, counts);
}

Placement random_placement(Random& random, int ranks, int slots_per_rank, int experts) {
  std::vector<std::int32_t> phy2log(ranks * slots_per_rank);
  for (int slot = 0; slot < std::ssize(phy2log); ++slot) {
    phy2log[slot] = slot < experts ? slot : random.between(kEmptySlot, experts - 1);
    std::swap(phy2log[slot], phy2log[random.between(0, slot)]);
  }
  return {ranks, experts, std::move(phy2log)};
}

Placement full_replication(int ranks, int experts) {
  std::vector<std::int32_t> phy2log(ranks * experts);
  for (int slot = 0; slot < std::ssize(phy2log); ++slot) phy2log[slot] = slot % experts;
  return {ranks, experts, std::move(phy2log)};
}

Cluster random_cluster(Random& random, int ranks, int largest_tile) {
  const auto constant = [&](int most) {
    return random.one_in(5) ? 0 : random.between(1, 10 * most) * 0.1;
  };
  const std::int64_t tile = random.between(1, largest_tile);
  Cluster cluster{.cost = {.a = constant(4),
                           .b = constant(10),
                           .b2 = constant(6),
                           .tile = tile,
                           .c = constant(4),
                           .beta = constant(6) / tile,
                           .c2 = constant(8),
                           .gamma = constant(3) / tile}};
  if (random.one_in(3)) {
    for (int rank = 0; rank < ranks; ++rank) cluster.speeds.push_back(random.between(5, 15) * 0.1);
  }
  return cluster;
}

std::vector<Count> random_counts(Random& random, int experts, Count most) {
  std::vector<Count> counts(experts);
  for (Count& count : counts) count = random.one_in(8) ? 0 : random.between(1, most);
  return counts;
}

Batch small_batch(int seed) {
  Random random{seed};
  const int ranks = random.between(1, 5);
  const int width = random.between(1, 4);
  const int slots = ranks * width;
  Placement placement =
      slots <= 9 && random.one_in(4)
          ? full_replication(ranks, width)
          : random_placement(random, ranks, width, std::max<int>(slots - random.between(0, 7), 1));
  std::vector<Count> counts = random_counts(random, placement.experts(), 12);
  Batch batch{std::move(placement), random_cluster(random, ranks, 6), std::move(counts)};
  while (count_dispatches(batch) > 3000) --*std::ranges::max_element(batch.counts);
  return batch;
}

double brute_force_optimum(const Batch& batch) {
  Dispatch tokens(batch.placement.slots());
  return least_makespan(batch, tokens, 0, 0, batch.counts[0]);
}

}  // namespace tempod
