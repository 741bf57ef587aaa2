#include "daemon/solver/forecast/served_times.h"

#include <algorithm>
#include <utility>

#include "daemon/model/stock.h"
#include "daemon/solver/batch/same_step.h"

namespace tempod::inline solver {
namespace {

constexpr double kKept = 1 - 1.0 / 16;

std::vector<BandTimes> searched_makespans(const Placement& placement, const Cluster& cluster,
                                          const Window& window, const Plan& plan) {
  SameStepSearch search(placement, plan.search.costs_to_send(cluster), plan.table.shares);
  std::vector<BandTimes> times(window.size());
  for (int batch = 0; batch < window.size(); ++batch) {
    const auto counts = window.batch(batch);
    times[batch] = band_makespans(placement, band_of(cluster.for_batch(counts)),
                                  search.dispatch(counts, *plan.search.rounds()));
  }
  return times;
}

}  // namespace

void ServedTimes::add(const Placement& placement, const Cluster& cluster, Baseline baseline,
                      const History& history, const Plan* plan, bool searched) {
  const Window window = Window::since(history, std::exchange(timed_through_, history.recorded()));
  if (window.size() == 0) return;
  const MakespanSampler sampler(placement, cluster, window);
  const Shares own_split = fit_shares(policy_of(baseline), placement, cluster, history);
  const std::vector<BandTimes> baseline_us = sampler.band_makespans(own_split);
  std::vector<BandTimes> served_us = baseline_us;
  if (plan != nullptr && searched && plan->search.rounds()) {
    served_us = searched_makespans(placement, cluster, window, *plan);
  } else if (plan != nullptr && !plan->is_baseline) {
    served_us = sampler.band_makespans(as_routed(plan->table.shares, own_split, cluster));
  }
  const StockEngine stock(placement.ranks(), placement.experts());
  const double picks = window.mean_picks();
  for (int batch = 0; batch < window.size(); ++batch) {
    picks_ = kKept * picks_ + picks;
    stock_us_ = kKept * stock_us_ + stock.makespan_us(cluster, window.batch(batch));
    batches_ = kKept * batches_ + 1;
    add_to(served_us_, served_us[batch], kKept);
    add_to(baseline_us_, baseline_us[batch], kKept);
  }
}

}  // namespace tempod::inline solver
