#include "daemon/solver/forecast/search_effort.h"

#include <algorithm>
#include <numeric>

#include "daemon/model/launch_time.h"
#include "daemon/solver/batch/same_step.h"

namespace tempod::inline solver {
namespace {

constexpr std::array kRounds{0, kFullRounds / 4, kFullRounds / 2, kFullRounds};
constexpr double kDecay = 1 - 1.0 / kHistoryBatches;
// Batches searched in one update, so that a solver that is behind does not fall further behind.
constexpr int kMostBatches = 8;
// A change sends the ranks a new row, so it must be worth something.
constexpr double kMarginUs = 0.1;

}  // namespace

void SearchEffort::Sums::add(double makespan, double launch) {
  makespan_us = kDecay * makespan_us + makespan;
  launch_us = kDecay * launch_us + launch;
}

void SearchEffort::update(const Placement& placement, const Cluster& cluster,
                          const History& history, const Shares& table,
                          std::span<const BatchMakespans> scores) {
  static_assert(kRounds.size() == kEfforts);
  const auto fresh = static_cast<int>(std::min<std::int64_t>(
      {history.recorded() - scored_through_, std::ssize(scores), kMostBatches}));
  if (fresh == 0 || !can_search(placement)) return;
  scored_through_ = history.recorded();
  SameStepSearch search(placement, cluster, table);
  const Window window = Window::newest(history, fresh);
  for (int batch = 0; batch < fresh; ++batch) {
    const auto counts = window.batch(batch);
    const BatchMakespans& score = scores.last(fresh)[batch];
    const double picks = std::accumulate(counts.begin(), counts.end(), 0.0);
    batches_ = kDecay * batches_ + 1;
    baseline_us_ = kDecay * baseline_us_ + score.baseline_us;
    table_.add(score.served_us, table_launch_us(picks));
    search.start(counts);
    for (int effort = 0; effort < kEfforts; ++effort) {
      search.improve(kRounds[effort]);
      searches_[effort].add(makespan(placement, cluster, search.plan()),
                            search_launch_us(picks, search.rounds_taken()));
    }
  }
  choose();
}

void SearchEffort::choose() {
  const auto total_us = [this](std::optional<int> effort) {
    const Sums& sums = effort ? searches_[*effort] : table_;
    return (sums.makespan_us + sums.launch_us) / batches_;
  };
  std::optional<int> best;
  for (int effort = 0; effort < kEfforts; ++effort) {
    if (total_us(effort) < total_us(best)) best = effort;
  }
  // The table, like the baseline in the guard, needs no margin.
  if (!best || total_us(best) < total_us(chosen_) - kMarginUs) chosen_ = best;
}

std::optional<int> SearchEffort::rounds() const {
  return chosen_ ? std::optional(kRounds[*chosen_]) : std::nullopt;
}

}  // namespace tempod::inline solver
