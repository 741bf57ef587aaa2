#include "daemon/solver/batch/tempo.h"

#include <algorithm>
#include <limits>

#include "daemon/solver/batch/baselines.h"
#include "daemon/solver/batch/branch_and_bound.h"
#include "daemon/solver/batch/tempo_fast.h"
#include "daemon/solver/batch/token_lp.h"

namespace tempod::inline solver {
namespace {

// Work is counted in links visited, never in time, so that the same input gives the same output.
constexpr std::int64_t kLeastWork = 40'000;
constexpr std::int64_t kWorkPerLink = 300;
constexpr int kProbeWorkDivisor = 8;  // a probe of a guessed deadline gets 1/8 of the work limit
constexpr int kBoundSteps = 3;

constexpr double kWideGap = 0.05;  // wider gaps are bisected; narrower ones closed from above
constexpr double kLeastUsefulGain = 0.003;  // smaller gains are sought last

class DeadlineSearch {
 public:
  DeadlineSearch(const Problem& problem, Bracket& bracket)
      : bracket_(bracket),
        search_(problem, bracket.split()),
        limit_(std::max(kLeastWork, kWorkPerLink * std::ssize(problem.links()))) {}

  void lower_makespan() {
    // The bound is usually the optimum; failing that, the split usually is, or is one step away.
    attempt(bracket_.bound(), limit_ / kProbeWorkDivisor);
    double floor = 0;  // no deadline below it is worth another probe
    for (bool first = true; !bracket_.closed() && search_.work() < limit_; first = false) {
      floor = std::max(floor, bracket_.bound());
      const double gap = bracket_.makespan() - floor;
      if (!first && gap > kWideGap * floor) {
        const double guess = floor + 0.6 * gap;
        if (attempt(guess, limit_ / kProbeWorkDivisor) != Feasibility::kMet) floor = guess;
      } else {
        const double useful = bracket_.makespan() * (1 - kLeastUsefulGain);
        attempt(useful > bracket_.bound() ? useful : bracket_.makespan(), limit_ - search_.work());
      }
    }
  }

  // Deadlines well below the optimum fail quickly, so a few more tighten an open bracket.
  void raise_bound() {
    for (int step = 0; step < kBoundSteps && !bracket_.closed(); ++step) {
      const double ceiling = std::min(least_undecided_, bracket_.makespan());
      if (ceiling <= bracket_.bound()) return;
      attempt((bracket_.bound() + ceiling) / 2, limit_ / kProbeWorkDivisor / 2);
    }
  }

 private:
  Feasibility attempt(double deadline, std::int64_t work) {
    deadline = std::min(deadline, bracket_.next_deadline());
    const Feasibility verdict = search_.try_deadline(deadline, search_.work() + work);
    if (verdict == Feasibility::kMet) {
      bracket_.offer(search_.split());
      bracket_.polish();
    } else if (verdict == Feasibility::kImpossible) {
      bracket_.rule_out(deadline);
    } else {
      least_undecided_ = std::min(least_undecided_, deadline);
    }
    return verdict;
  }

  Bracket& bracket_;
  BranchAndBound search_;
  std::int64_t limit_;
  double least_undecided_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Bracket bracket_optimum(const Problem& problem) {
  Bracket bracket(problem);
  bracket.apply_token_lp();
  if (bracket.closed()) return bracket;

  DeadlineSearch search(problem, bracket);
  search.lower_makespan();
  // Optimality is not proved, so try the other policies' splits, to be no worse than any.
  for (const auto rival : {split_token_lp, split_metro, split_tempo_fast}) {
    if (!bracket.closed()) bracket.offer(rival(problem));
  }
  bracket.polish();
  search.raise_bound();
  return bracket;
}

}  // namespace tempod::inline solver
