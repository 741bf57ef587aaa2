// One layer under the guard for a whole run, in seeded synthetic conditions that are meant to make
// it lose: workloads that take turns, ranks that come and go, a wrong cost, and mixed batch sizes.
#pragma once

#include <fmt/core.h>

#include <utility>

#include "daemon/solver/batch/same_step.h"
#include "daemon/solver/forecast/served_times.h"
#include "tests/support/traffic.h"

namespace tempod {

class ShiftingRun {
 public:
  static constexpr int kSteps = 1024;

  explicit ShiftingRun(int seed) : seed_(seed), random_(seed) {}

  std::string description() const {
    return fmt::format(
        "seed {}: {}, {} ranks, {} slots, {} tokens{}, turns of {}, {} ranks away for {} of {} "
        "steps, error {}, tokens cost {:.2f} times as much",
        seed_, name_of(policy_), ranks_, slots_, tokens_, mixed_ ? " and others" : "", turn_, away_,
        away_for_, away_every_, error_, true_factor_);
  }

  // The true time of what was served, over the uniform split's.
  double play() {
    std::vector<Traffic> workloads;  // [turns][sizes]
    for (const int turn : {0, 1}) {
      for (const int tokens : {tokens_, mixed_ ? 8192 : tokens_}) {
        workloads.emplace_back(2 * seed_ + turn, kExperts, tokens * 8.0);
      }
    }
    const Placement placement = workloads.front().placement(ranks_, slots_);
    const Shares uniform = uniform_shares(placement.replicas(), slots_);
    const bool searches = policy_ == Policy::kSameStep;
    Cluster cluster{.cost = searches ? kDefaultCost.without_traffic() : kDefaultCost,
                    .cost_error = error_};
    History history(kExperts);
    Plan plan{.table = {uniform}};
    double served_us = 0, uniform_us = 0;
    for (int step = 0; step < kSteps; ++step) {
      history.record(workloads[step / turn_ % 2 * 2 + (random_() % 16 == 0)].batch());
      Cluster truth = with_tokens_costing(cluster, true_factor_);
      truth.off_table = step % away_every_ < away_for_ ? 1.0 * away_ / ranks_ : 0;
      const MakespanSampler sampler(placement, truth, Window::newest(history, 1));
      uniform_us += sampler.mean_makespan(uniform);
      if (const auto rounds = plan.search.rounds()) {
        SameStepSearch search(placement, plan.search.costs_to_send(cluster), plan.table.shares);
        served_us +=
            makespan(placement, truth, search.dispatch(history.batch(history.size() - 1), *rounds));
      } else {
        served_us += sampler.mean_makespan(as_routed(plan.table.shares, uniform, truth));
      }

      // As in tempod, the answer to a change of ranks comes a step late, and a rank that returns is
      // not trusted at once.
      if (truth.off_table > 0) trusted_from_ = step + kStepsToTrustAgain;
      const double off_table = step < trusted_from_ ? 1.0 * away_ / ranks_ : 0;
      const bool changed = std::exchange(cluster.off_table, off_table) != off_table;
      if (!changed && (step + 1 + seed_) % kRefreshBatches != 0) continue;
      const Plan current = changed ? plan.restarted() : plan;
      plan = refresh_plan(policy_, Baseline::kUniform, placement, cluster, history, &current);
    }
    return served_us / uniform_us;
  }

 private:
  static constexpr int kExperts = 64;
  static constexpr int kStepsToTrustAgain = 8;

  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[random_() % values.size()];
  }
  // From 1 to `most`, evenly on a log scale.
  int any_up_to(double most) { return static_cast<int>(std::pow(most, random_() % 101 / 100.0)); }

  const int seed_;
  std::mt19937 random_;
  const Policy policy_ = one_of({Policy::kTempo, Policy::kTempo, Policy::kSameStep});
  const int ranks_ = one_of({4, 8, 16});
  const int slots_ = kExperts + one_of({16, 32});
  const int tokens_ = 4 * any_up_to(1024);
  const bool mixed_ = one_of({false, false, true});  // as when the group's total is unknown
  const int turn_ = one_of({true, true, false}) ? any_up_to(400) : kSteps;
  const int away_ = policy_ == Policy::kTempo ? one_of({0, 0, 1, 2}) : 0;
  const int away_every_ = 1 + any_up_to(kSteps);
  const int away_for_ = away_ > 0 ? 1 + static_cast<int>(random_() % away_every_) : 0;
  const double error_ = one_of({1.1, 1.5, 2.0});
  const double true_factor_ = std::pow(error_, one_of({-1.0, -0.6, 0.0, 0.3, 0.8, 1.0, 1.0}));
  int trusted_from_ = 0;
};

}  // namespace tempod
