// Decides how many rounds the same-step kernel searches a layer's batches for, if at all. It
// minimises the makespan plus the kernel's own time, by running the search on recent batches.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "daemon/model/cluster.h"
#include "daemon/solver/forecast/guard.h"
#include "daemon/solver/forecast/window.h"

namespace tempod::inline solver {

class SearchEffort {
 public:
  // Runs the kernel's search on the batches that are new, beside `table`. `scores` are the table's,
  // and end with the history's newest batch.
  void update(const Placement& placement, const Cluster& cluster, const History& history,
              const Shares& table, std::span<const BatchMakespans> scores);

  // The rounds of moves that may follow the starts. Nothing if the table alone is faster.
  std::optional<int> rounds() const;
  // Modelled means on recent batches, while there are rounds().
  double makespan_us() const { return searches_[*chosen_].makespan_us / batches_; }
  double baseline_us() const { return baseline_us_ / batches_; }

 private:
  static constexpr int kEfforts = 4;

  struct Sums {
    double makespan_us = 0;
    double launch_us = 0;

    void add(double makespan, double launch);
  };

  void choose();

  // Exponentially decaying sums, all at the same rate.
  double batches_ = 0;
  double baseline_us_ = 0;
  Sums table_;
  std::array<Sums, kEfforts> searches_;
  std::optional<int> chosen_;
  std::int64_t scored_through_ = 0;
};

}  // namespace tempod::inline solver
