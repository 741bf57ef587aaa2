#pragma once

#include <catch2/catch.hpp>

#include "daemon/solver/forecast/makespan_sampler.h"
#include "daemon/solver/forecast/plan.h"
#include "tests/support/traffic.h"

namespace tempod {

inline History history_of(const std::vector<std::vector<Count>>& batches) {
  History history(batches[0].size(), 1, batches.size());
  for (const auto& counts : batches) history.record(counts);
  return history;
}

inline Shares uniform_of(const Placement& placement) {
  return uniform_shares(placement.replicas(), placement.slots());
}

inline double time_on(const History& batches, const Placement& placement, const Cluster& cluster,
                      const Shares& shares) {
  return MakespanSampler(placement, cluster, Window::all(batches)).mean_makespan(shares);
}

inline bool is_table(const Placement& placement, const Shares& shares) {
  if (std::ssize(shares) != placement.slots()) return false;
  std::vector<double> sums(placement.experts());
  for (int slot = 0; slot < placement.slots(); ++slot) {
    const int expert = placement.phy2log()[slot];
    if (!(shares[slot] >= 0) || (expert == kEmptySlot && shares[slot] != 0)) return false;
    if (expert != kEmptySlot) sums[expert] += shares[slot];
  }
  return std::ranges::all_of(sums, [](double sum) { return std::abs(sum - 1) < 1e-9; });
}

// The expectation over every way that the tokens can fall. For a few tokens only.
inline double exact_makespan(const Placement& placement, const Cluster& cluster,
                             const Shares& shares, std::vector<Count> counts,
                             Dispatch tokens = {}) {
  tokens.resize(placement.slots());
  const auto next = std::ranges::find_if(counts, [](Count count) { return count > 0; });
  if (next == counts.end()) return makespan(placement, cluster, tokens);
  --*next;
  double expected = 0;
  for (const int slot : placement.replicas().of(next - counts.begin())) {
    if (shares[slot] == 0) continue;
    ++tokens[slot];
    expected += shares[slot] * exact_makespan(placement, cluster, shares, counts, tokens);
    --tokens[slot];
  }
  return expected;
}

}  // namespace tempod
