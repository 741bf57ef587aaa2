// Chooses how many of a group's steps to ask for, so that the counts sent over the network stay
// within a budget for each node, and within a few nodes' budgets for the whole group.
#pragma once

#include <vector>

#include "proto/rules/messages.h"

namespace tempod::inline server {

class StepSampler {
 public:
  // Reading this many nodes' budgets takes a fraction of one core.
  static constexpr int kNodesInGroupBudget = 8;

  StepSampler(const GroupShape& shape, double node_bytes_per_s);

  // Whether to use a step's report. `network_bytes` is 0 if it came over no network.
  bool admit(int rank, std::uint64_t step, std::size_t network_bytes);
  void adjust(Clock::time_point now);

  std::uint32_t asked() const { return asked_; }

 private:
  const int ranks_per_node_;
  const double budget_;
  std::uint32_t asked_ = 1;
  std::uint32_t admitted_ = 1;  // above asked_ until every rank has heard that it fell
  std::vector<double> bytes_;   // [nodes], in this window, had every step been sent
  double demand_ = 0;           // a moving mean, in budgets
  Clock::time_point window_start_, last_change_;
};

}  // namespace tempod::inline server
