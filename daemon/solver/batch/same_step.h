// Runs the route kernel's search on the CPU, to tell how same-step dispatch would split a batch's
// counts. kernels/same_step/search.h has the algorithm and its cost.
#pragma once

#include <span>
#include <vector>

#include "daemon/model/cluster.h"
#include "kernels/same_step/layout.h"
#include "proto/rules/baseline.h"

namespace tempod::inline solver {

// The most rounds that tempod asks for. More gain less than they take.
inline constexpr int kFullRounds = 16;

// Whether the layer has replicas, and the kernel has the memory to search it.
bool can_search(const Placement& placement);

// The costs in the kernel's whole numbers. Ranks with the same tokens have no traffic line.
SearchWords search_words(const Placement& placement, const Cluster& cluster, int rounds);

class SameStepSearch {
 public:
  // `table` is the split to beat. Keeps a reference to the placement, which must pass can_search.
  SameStepSearch(const Placement& placement, const Cluster& cluster, const Shares& table);

  // Begins on a batch, whose `counts` are [experts] and must last. The plan is then that of 0
  // rounds.
  void start(std::span<const Count> counts);
  // Goes on until `rounds` have been taken in all, or one finds no move.
  void improve(int rounds);

  int rounds_taken() const { return rounds_taken_; }
  Dispatch plan() const;

  // start, improve and plan in one call.
  Dispatch dispatch(std::span<const Count> counts, int rounds);

 private:
  template <typename Work>
  auto with_search(Work work);

  const Placement& placement_;
  const SearchLayout layout_;
  std::vector<Chunk> record_;
  mutable std::vector<Chunk> memory_;
  std::span<const Count> counts_;
  int rounds_taken_ = 0;
  bool is_settled_ = false;
};

// For a batch with no history: the table to beat is the uniform split, and only batches larger than
// a decode batch get rounds. Refuses a layer or a batch that the kernel would not search.
Dispatch dispatch_same_step(const Placement& placement, const Cluster& cluster,
                            std::span<const Count> counts);

}  // namespace tempod::inline solver
