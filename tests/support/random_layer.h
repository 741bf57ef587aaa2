// Seeded placements, shares and ids for tests of the kernel and the client.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "proto/rules/baseline.h"

namespace tempod {

// Every expert once. The spare slots are empty or, mostly, replicas of the first few experts.
inline std::vector<std::int32_t> random_phy2log(int experts, int slots, std::mt19937& random) {
  std::vector<std::int32_t> phy2log(slots);
  std::iota(phy2log.begin(), phy2log.begin() + experts, 0);
  for (int slot = experts; slot < slots; ++slot) {
    // Two draws in one expression would come in an order that differs between builds.
    const auto draw = random();
    phy2log[slot] = static_cast<int>(draw % (1 + random() % (experts + 1))) - 1;
  }
  std::shuffle(phy2log.begin(), phy2log.end(), random);
  return phy2log;
}

// About a third of the spare replicas get nothing.
inline Shares random_shares(const Replicas& replicas, int slots, std::mt19937& random) {
  Shares shares(slots);
  for (int expert = 0; expert < replicas.experts(); ++expert) {
    const auto own = replicas.of(expert);
    for (const int slot : own) shares[slot] = static_cast<double>(random() % 3);
    shares[own[random() % own.size()]] += 1;
    double sum = 0;
    for (const int slot : own) sum += shares[slot];
    for (const int slot : own) shares[slot] /= sum;
  }
  return shares;
}

// From -2 to experts + 1, so that some are not routed.
template <typename Id>
std::vector<Id> random_ids(std::size_t count, int experts, std::mt19937& random) {
  std::vector<Id> ids(count);
  for (Id& id : ids) id = static_cast<Id>(random() % (experts + 4)) - 2;
  return ids;
}

}  // namespace tempod
