// The sampler, placement, tables and cost model of `tempoctl replay`, for solver.py. Arrays are
// contiguous.
#include <optional>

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

const char* tempod_bench_schedule(int* warm_up_steps, int* refresh_steps) {
  *warm_up_steps = kWarmUpSteps;
  *refresh_steps = kRefreshBatches;
  return nullptr;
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

// `counts` is [steps][experts]. `shares` is [steps][slots], and gets the table that serves each
// step after the warm-up.
const char* tempod_bench_tables(const char* policy, const CostKeys* cost, int ranks, int experts,
                                int slots, const std::int32_t* phy2log, int steps,
                                const Count* counts, double* shares) {
  return guarded([&] {
    const Placement placement(ranks, experts, {phy2log, phy2log + slots});
    const Cluster cluster = cluster_of(*cost);
    History history(experts);
    std::optional<Plan> plan;
    for (int step = 0; step < steps; ++step) {
      if (refreshes_before(step)) {
        plan = refresh_plan(parse_policy(policy), Baseline::kUniform, placement, cluster, history,
                            plan ? &*plan : nullptr);
      }
      if (plan) std::ranges::copy(plan->table.shares, shares + step * slots);
      history.record(std::span(counts + step * experts, experts));
    }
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

}  // extern "C"
}  // namespace tempod
