#include "daemon/replay/layer_replay.h"

#include <algorithm>
#include <numeric>

#include "daemon/replay/random.h"

namespace tempod {
namespace {

// The mean of the shares that a source's ranks use.
Shares source_shares(const Table& table, const Placement& placement, const Cluster& cluster,
                     int first_rank, int ranks) {
  Shares mean = table.for_rank(placement, cluster, first_rank);
  for (int seen = 1; table.nearest && seen < ranks; ++seen) {
    const Shares next = table.for_rank(placement, cluster, first_rank + seen);
    for (int slot = 0; slot < placement.slots(); ++slot) {
      mean[slot] += (next[slot] - mean[slot]) / (seen + 1);
    }
  }
  return mean;
}

void append_chances(const Placement& placement, const Shares& shares, std::vector<float>& chances) {
  for (const int expert : placement.replicated()) {
    const auto slots = placement.replicas().of(expert);
    const std::size_t first = chances.size();
    chances.resize(first + slots.size());
    // From the back, so that the last replica with a share gets a chance of exactly 1.
    double from_here_on = 0;
    for (std::size_t replica = slots.size(); replica-- > 0;) {
      const double share = shares[slots[replica]];
      from_here_on += share;
      chances[first + replica] = share > 0 ? static_cast<float>(share / from_here_on) : 0;
    }
  }
}

}  // namespace

LayerReplay::LayerReplay(const Scenario& scenario, int layer, std::span<const Policy> policies,
                         Baseline baseline)
    : layer_(layer),
      placement_(scenario.placements[layer]),
      cluster_(scenario.cluster),
      baseline_(baseline),
      history_(placement_.experts(), cluster_.nodes(placement_.ranks())) {
  for (int slot = 0; slot < placement_.slots(); ++slot) {
    node_of_slot_.push_back(cluster_.node_of(placement_.rank_of(slot)));
  }
  for (const Policy policy : policies) contenders_.push_back({policy});
}

void LayerReplay::play(int step, const StepCounts& counts) {
  const int experts = placement_.experts();
  std::vector<Count> by_node(history_.nodes() * experts);
  for (int source = 0; source < counts.sources(); ++source) {
    const auto row = by_node.begin() + cluster_.node_of(counts.first_rank(source)) * experts;
    std::transform(row, row + experts, counts.of(source, layer_).begin(), row, std::plus());
  }
  if (refreshes_before(step)) {
    for (Contender& contender : contenders_) refresh(contender, counts);
  }
  if (step >= kWarmUpSteps) judge(step, counts, by_node);
  history_.record(by_node);
}

void LayerReplay::refresh(Contender& contender, const StepCounts& counts) const {
  const Plan* current = contender.plan ? &*contender.plan : nullptr;
  Plan next = refresh_plan(contender.policy, baseline_, placement_, cluster_, history_, current);
  const bool changed = current == nullptr || next.table != current->table;
  contender.plan = std::move(next);
  if (!changed) return;
  contender.chances.clear();
  for (int source = 0; source < counts.sources(); ++source) {
    const Shares shares = source_shares(contender.plan->table, placement_, cluster_,
                                        counts.first_rank(source), counts.ranks_in(source));
    append_chances(placement_, shares, contender.chances);
  }
}

void LayerReplay::judge(int step, const StepCounts& counts, std::span<const Count> by_node) {
  // Experts with one slot fare the same under every policy.
  const int experts = placement_.experts();
  Dispatch fixed(placement_.slots());
  std::int64_t fixed_staying = 0;
  for (int expert = 0; expert < experts; ++expert) {
    const auto slots = placement_.replicas().of(expert);
    if (slots.size() > 1) continue;
    for (int node = 0; node < history_.nodes(); ++node) {
      fixed[slots[0]] += by_node[node * experts + expert];
    }
    fixed_staying += by_node[node_of_slot_[slots[0]] * experts + expert];
  }
  const std::int64_t picks = std::accumulate(by_node.begin(), by_node.end(), std::int64_t{0});
  for (Contender& contender : contenders_) {
    Dispatch dispatch = fixed;
    const std::int64_t staying = fixed_staying + draw_replicas(step, contender, counts, dispatch);
    contender.tally.makespan_us += makespan(placement_, cluster_, dispatch);
    contender.tally.picks += picks;
    contender.tally.crossing_picks += picks - staying;
  }
}

std::int64_t LayerReplay::draw_replicas(int step, const Contender& contender,
                                        const StepCounts& counts, Dispatch& dispatch) const {
  Random random{step, layer_, 0};  // not by policy, so that equal tables get equal figures
  const float* chance = contender.chances.data();
  std::int64_t staying = 0;
  for (int source = 0; source < counts.sources(); ++source) {
    const int node = cluster_.node_of(counts.first_rank(source));
    const auto picks = counts.of(source, layer_);
    for (const int expert : placement_.replicated()) {
      std::int64_t left = picks[expert];
      for (const int slot : placement_.replicas().of(expert)) {
        const std::int64_t taken = random.binomial(left, *chance++);
        left -= taken;
        dispatch[slot] += taken;
        staying += node_of_slot_[slot] == node ? taken : 0;
      }
    }
  }
  return staying;
}

}  // namespace tempod
