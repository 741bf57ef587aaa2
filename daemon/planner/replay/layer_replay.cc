#include "daemon/planner/replay/layer_replay.h"

#include <algorithm>
#include <numeric>

#include "daemon/solver/math/random.h"

namespace tempod::inline planner {
namespace {

// Over some ranks of one node.
Shares mean_shares(const Table& table, const Placement& placement, const Cluster& cluster,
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

LayerReplay::LayerReplay(const Placement& placement, const Cluster& cluster, int layer,
                         std::span<const Policy> policies, Baseline baseline)
    : layer_(layer),
      placement_(placement),
      cluster_(cluster.for_slots(placement)),
      baseline_(baseline),
      history_(placement_.experts(), cluster_.nodes(placement_.ranks())),
      by_node_(history_.nodes() * placement_.experts()) {
  for (int slot = 0; slot < placement_.slots(); ++slot) {
    node_of_slot_.push_back(cluster_.node_of(placement_.rank_of(slot)));
  }
  for (const Policy policy : policies) {
    runs_.push_back(
        {.policy = policy, .tally = {.rank_us = std::vector<double>(placement.ranks())}});
  }
}

void LayerReplay::play(int step, const StepCounts& counts) {
  const int experts = placement_.experts();
  std::ranges::fill(by_node_, 0);
  for (int source = 0; source < counts.sources(); ++source) {
    const auto row = by_node_.begin() + cluster_.node_of(counts.first_rank(source)) * experts;
    std::transform(row, row + experts, counts.of(source, layer_).begin(), row, std::plus());
  }
  if (refreshes_before(step)) {
    for (PolicyRun& run : runs_) refresh(run, counts);
  }
  if (step >= kWarmUpSteps) judge(step, counts);
  history_.record(by_node_);
}

// Only under the nearest rule do the ranks of a node differ in their shares.
std::vector<LayerReplay::Sender> LayerReplay::senders(const Table& table,
                                                      const StepCounts& counts) const {
  std::vector<Sender> all;
  for (int source = 0; table.nearest && source < counts.sources(); ++source) {
    all.push_back({counts.first_rank(source), counts.ranks_in(source), counts.of(source, layer_)});
  }
  const int experts = placement_.experts();
  for (int node = 0; !table.nearest && node < history_.nodes(); ++node) {
    const int first_rank = node * cluster_.ranks_per_node;
    all.push_back({first_rank, std::min(cluster_.ranks_per_node, placement_.ranks() - first_rank),
                   std::span(by_node_).subspan(node * experts, experts)});
  }
  return all;
}

void LayerReplay::refresh(PolicyRun& run, const StepCounts& counts) const {
  const Plan* current = run.plan ? &*run.plan : nullptr;
  Plan next = refresh_plan(run.policy, baseline_, placement_, cluster_, history_, current);
  const bool changed = current == nullptr || next.table != current->table ||
                       !next.search.sends_the_same_as(current->search);
  run.plan = std::move(next);
  if (!changed) return;
  run.search.reset();
  run.chances.clear();
  const Table& table = run.plan->table;
  for (const Sender& sender : senders(table, counts)) {
    const Shares shares = mean_shares(table, placement_, cluster_, sender.first_rank, sender.ranks);
    append_chances(placement_, shares, run.chances);
  }
}

void LayerReplay::judge(int step, const StepCounts& counts) {
  // Experts with one slot fare the same under every policy.
  const int experts = placement_.experts();
  Dispatch fixed(placement_.slots());
  std::int64_t fixed_staying = 0;
  for (int expert = 0; expert < experts; ++expert) {
    const auto slots = placement_.replicas().of(expert);
    if (slots.size() > 1) continue;
    for (int node = 0; node < history_.nodes(); ++node) {
      fixed[slots[0]] += by_node_[node * experts + expert];
    }
    fixed_staying += by_node_[node_of_slot_[slots[0]] * experts + expert];
  }
  const std::int64_t picks = std::accumulate(by_node_.begin(), by_node_.end(), std::int64_t{0});
  for (PolicyRun& run : runs_) {
    run.tally.picks += picks;
    if (const auto searched = search_batch(run, counts)) {
      add_times(*searched, run.tally);
      continue;
    }
    Dispatch dispatch = fixed;
    const std::int64_t staying = fixed_staying + draw_replicas(step, run, counts, dispatch);
    add_times(dispatch, run.tally);
    run.tally.crossing_picks += picks - staying;
  }
}

std::optional<Dispatch> LayerReplay::search_batch(PolicyRun& run, const StepCounts& counts) const {
  const std::optional<int> rounds = run.plan->search.rounds();
  if (!rounds || !counts.workload().has_same_tokens() ||
      counts.workload().tokens_per_rank() > kMostSegments * kSegmentTokens) {
    return std::nullopt;
  }
  if (!run.search)
    run.search.emplace(placement_, run.plan->search.costs_to_send(cluster_),
                       run.plan->table.shares);
  Dispatch dispatch = run.search->dispatch(by_node_, *rounds);
  ++run.tally.searches;
  run.tally.rounds += run.search->rounds_taken();
  return dispatch;
}

void LayerReplay::add_times(const Dispatch& dispatch, Tally& tally) const {
  double slowest_us = 0;
  RankLoad slowest;
  const Cluster loaded = cluster_.for_batch(dispatch);
  for (int rank = 0; rank < placement_.ranks(); ++rank) {
    const RankLoad load = rank_load(placement_, cluster_.cost, dispatch, rank);
    const double time_us = loaded.time(rank, load);
    tally.rank_us[rank] += time_us;
    if (time_us > slowest_us) slowest = load;
    slowest_us = std::max(slowest_us, time_us);
  }
  tally.makespan_us += slowest_us;
  ++tally.bound_by[static_cast<int>(binding_resource(cluster_.cost, slowest))];
}

std::int64_t LayerReplay::draw_replicas(int step, const PolicyRun& run, const StepCounts& counts,
                                        Dispatch& dispatch) const {
  Random random{step, layer_, 0};  // not by policy, so that equal tables get equal figures
  const float* chances = run.chances.data();
  std::int64_t staying = 0;
  for (const Sender& sender : senders(run.plan->table, counts)) {
    const int node = cluster_.node_of(sender.first_rank);
    for (const int expert : placement_.replicated()) {
      const auto slots = placement_.replicas().of(expert);
      std::int64_t left = sender.picks[expert];
      for (int replica = 0; left > 0 && replica < std::ssize(slots); ++replica) {
        const std::int64_t taken = random.binomial(left, chances[replica]);
        left -= taken;
        dispatch[slots[replica]] += taken;
        staying += node_of_slot_[slots[replica]] == node ? taken : 0;
      }
      chances += slots.size();
    }
  }
  return staying;
}

}  // namespace tempod::inline planner
