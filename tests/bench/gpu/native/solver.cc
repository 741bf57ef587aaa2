// The sampler, placement, tables and cost model of `tempoctl replay`, for solver.py. Arrays are
// contiguous.
#include <optional>

#include "daemon/model/fit/fit.h"
#include "daemon/replay/schedule.h"
#include "daemon/replay/top_k_sampler.h"
#include "daemon/solver/place/eplb.h"
#include "tests/bench/gpu/native/guarded.h"

namespace tempod {
namespace {

// The keys of a cost file, so that Python need not mirror the layout of Cost.
struct CostKeys {
  double a, b, b2, tile, c, beta, c2, gamma;
};

Cluster cluster_of(const CostKeys& keys) {
  const Cost cost{.a = keys.a,
                  .b = keys.b,
                  .b2 = keys.b2,
                  .tile = static_cast<std::int64_t>(keys.tile),
                  .c = keys.c,
                  .beta = keys.beta,
                  .c2 = keys.c2,
                  .gamma = keys.gamma};
  cost.validate();
  return {.cost = cost};
}

}  // namespace

extern "C" {

const char* tempod_bench_warm_up_steps(int* steps) {
  return guarded([&] { *steps = kWarmUpSteps; });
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

// Plays `counts`, which is [steps][experts], and gives the table that serves the next step.
const char* tempod_bench_table_after(const char* policy, const CostKeys* cost, int ranks,
                                     int experts, int slots, const std::int32_t* phy2log, int steps,
                                     const Count* counts, double* shares) {
  return guarded([&] {
    require_range("the history's length", steps, kWarmUpSteps, kMaxJudgedSteps);
    const Placement placement(ranks, experts, {phy2log, phy2log + slots});
    const Cluster cluster = cluster_of(*cost);
    History history(experts);
    std::optional<Plan> plan;
    for (int step = 0; step < steps; ++step) {
      history.record(std::span(counts + step * experts, experts));
      if (!refreshes_before(step + 1)) continue;
      plan = refresh_plan(parse_policy(policy), Baseline::kUniform, placement, cluster, history,
                          plan ? &*plan : nullptr);
    }
    std::ranges::copy(plan->table.shares, shares);
  });
}

const char* tempod_bench_makespan(const CostKeys* cost, int ranks, int experts, int slots,
                                  const std::int32_t* phy2log, const Count* dispatch,
                                  double* makespan_us) {
  return guarded([&] {
    const Placement placement(ranks, experts, {phy2log, phy2log + slots});
    *makespan_us = makespan(placement, cluster_of(*cost), std::span(dispatch, slots));
  });
}

// `rows` is [count][3]: active experts, tokens and microseconds.
const char* tempod_bench_fit(const double* rows, int count, CostKeys* keys, double* mean_error) {
  return guarded([&] {
    std::vector<Timing> timings;
    for (int row = 0; row < count; ++row, rows += 3) {
      if (!(rows[2] > 0)) refuse("a time of ", rows[2], " us cannot be fitted");
      timings.push_back(
          {static_cast<std::int64_t>(rows[0]), static_cast<std::int64_t>(rows[1]), rows[2]});
    }
    const Fit fit = fit_experts(timings);
    const Cost& cost = fit.cost;
    *keys = {cost.a, cost.b,    cost.b2, static_cast<double>(cost.tile),
             cost.c, cost.beta, cost.c2, cost.gamma};
    *mean_error = fit.error_mean;
  });
}

}  // extern "C"
}  // namespace tempod
