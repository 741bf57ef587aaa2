// The sampler, placement, tables and cost model of `tempoctl replay`, for solver.py. Arrays are
// contiguous.
#include <optional>

#include "daemon/model/launch_time.h"
#include "daemon/planner/fit/fit.h"
#include "daemon/solver/batch/same_step.h"
#include "daemon/solver/forecast/replay_schedule.h"
#include "daemon/solver/math/top_k_sampler.h"
#include "daemon/solver/math/zipf.h"
#include "daemon/solver/place/eplb.h"
#include "tests/bench/gpu/native/guarded.h"
#include "tests/bench/gpu/native/packed_cost.h"

namespace tempod {

extern "C" {

const char* tempod_bench_warm_up_steps(int* steps) {
  return guarded([&] { *steps = kWarmUpSteps; });
}

// `name` is null past the last term.
const char* tempod_bench_cost_term(int index, const char** name) {
  return guarded(
      [&] { *name = index < std::ssize(kCostTerms) ? kCostTerms[index].name : nullptr; });
}

const char* tempod_bench_zipf_weights(int experts, double skew, double* weights) {
  return guarded([&] { std::ranges::copy(zipf_weights(experts, skew), weights); });
}

const char* tempod_bench_draw_ids(const double* weights, int experts, int seed, int tokens,
                                  int top_k, std::int32_t* ids) {
  return guarded([&] {
    const std::span all(weights, experts);
    require_range("top-k", top_k, 1, std::ranges::count_if(all, [](double w) { return w > 0; }));
    TopKSampler(all, top_k, Random{0}).draw_ids({1, seed}, std::span(ids, tokens * top_k));
  });
}

const char* tempod_bench_place(const double* load, int experts, int ranks, int slots,
                               std::int32_t* phy2log) {
  return guarded([&] {
    const Placement placement = eplb_placement(std::span(load, experts), ranks, slots);
    std::ranges::copy(placement.phy2log(), phy2log);
  });
}

// Plays `counts`, which is [steps][experts], and gives the table that serves the next step, and
// the rounds of its search: -1 if it has none.
const char* tempod_bench_plan_after(const char* policy, const double* cost, int ranks, int experts,
                                    int slots, const std::int32_t* phy2log, int steps,
                                    const Count* counts, double* shares, int* rounds) {
  return guarded([&] {
    require_range("the history's length", steps, kWarmUpSteps, kMaxJudgedSteps);
    const Placement placement(ranks, experts, {phy2log, phy2log + slots});
    const Cluster cluster = cluster_of(cost);
    History history(experts);
    std::optional<Plan> plan;
    for (int step = 0; step < steps; ++step) {
      history.record(std::span(counts + step * experts, experts));
      if (!refreshes_before(step + 1)) continue;
      plan = refresh_plan(parse_policy(policy), Baseline::kUniform, placement, cluster, history,
                          plan ? &*plan : nullptr);
    }
    std::ranges::copy(plan->table.shares, shares);
    *rounds = plan->search.rounds().value_or(-1);
  });
}

const char* tempod_bench_search(const double* cost, int ranks, int experts, int slots,
                                const std::int32_t* phy2log, const double* shares, int rounds,
                                const Count* counts, Count* dispatch, int* rounds_taken) {
  return guarded([&] {
    const Placement placement(ranks, experts, {phy2log, phy2log + slots});
    SameStepSearch search(placement, cluster_of(cost), Shares(shares, shares + slots));
    std::ranges::copy(search.dispatch(std::span(counts, experts), rounds), dispatch);
    *rounds_taken = search.rounds_taken();
  });
}

const char* tempod_bench_table_launch(int picks, double* us) {
  return guarded([&] { *us = table_launch_us(picks); });
}

const char* tempod_bench_search_launch(int picks, double rounds, double* us) {
  return guarded([&] { *us = search_launch_us(picks, rounds); });
}

const char* tempod_bench_makespan(const double* cost, int ranks, int experts, int slots,
                                  const std::int32_t* phy2log, const Count* dispatch,
                                  double* makespan_us) {
  return guarded([&] {
    const Placement placement(ranks, experts, {phy2log, phy2log + slots});
    *makespan_us = makespan(placement, cluster_of(cost), std::span(dispatch, slots));
  });
}

// `rows` is [count][3]: active experts, tokens and microseconds.
const char* tempod_bench_fit(const double* rows, int count, double* cost, double* mean_error) {
  return guarded([&] {
    std::vector<Timing> timings;
    for (int row = 0; row < count; ++row, rows += 3) {
      if (!(rows[2] > 0)) refuse("a time of ", rows[2], " us cannot be fitted");
      timings.push_back(
          {static_cast<std::int64_t>(rows[0]), static_cast<std::int64_t>(rows[1]), rows[2]});
    }
    const Fit fit = fit_experts(timings);
    pack_cost(fit.cost, cost);
    *mean_error = fit.error_mean;
  });
}

}  // extern "C"
}  // namespace tempod
