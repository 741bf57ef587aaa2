#include "daemon/solver/forecast/mean_batch.h"

#include <algorithm>
#include <cmath>

#include "daemon/solver/batch/solve.h"

namespace tempod::inline solver {
namespace {

// Mean counts, with a prior of half a token over the window for an expert that was never seen.
std::vector<double> means_with_unseen(const Window& window) {
  std::vector<double> means(window.history.experts());
  for (int batch = 0; batch < window.size(); ++batch) {
    const auto counts = window.batch(batch);
    for (std::size_t expert = 0; expert < means.size(); ++expert) means[expert] += counts[expert];
  }
  for (double& mean : means) mean = std::max(mean, 0.5) / (window.size() + (mean == 0));
  return means;
}

// The token LP's shares do not depend on the batch's size, so a small batch is scaled up until
// rounding does not matter. The other policies weigh activations and need the true size.
std::vector<Count> whole_counts(Policy policy, const std::vector<double>& means) {
  constexpr double kFineCount = 1 << 20;
  const double scale =
      policy == Policy::kTokenLp ? std::max(1.0, kFineCount / std::ranges::max(means)) : 1;
  std::vector<Count> counts(means.size());
  std::ranges::transform(means, counts.begin(), [=](double mean) {
    return static_cast<Count>(std::llround(mean * scale));
  });
  return counts;
}

// The dispatch says nothing of experts that round to no tokens. Each goes whole, the likeliest
// first, to the rank that expects the fewest active slots for its speed.
void place_rare_experts(std::vector<int> rare, const Placement& placement, const Cluster& cluster,
                        const std::vector<double>& means, Shares& shares) {
  std::vector<double> active(placement.ranks());
  const auto activate = [&](int slot) {
    active[placement.rank_of(slot)] -= std::expm1(-shares[slot] * means[placement.phy2log()[slot]]);
  };
  for (int slot = 0; slot < placement.slots(); ++slot) {
    if (shares[slot] > 0) activate(slot);
  }
  std::ranges::stable_sort(rare, std::greater{}, [&](int expert) { return means[expert]; });
  for (const int expert : rare) {
    const int slot = std::ranges::min(placement.replicas().of(expert), {}, [&](int held) {
      const int rank = placement.rank_of(held);
      return (active[rank] + 1) / cluster.speed(rank);
    });
    shares[slot] = 1;
    activate(slot);
  }
}

}  // namespace

Shares mean_batch_shares(Policy policy, const Placement& placement, const Cluster& cluster,
                         const Window& window) {
  const std::vector<double> means = means_with_unseen(window);
  const std::vector<Count> counts = whole_counts(policy, means);
  const Dispatch tokens = dispatch_batch(policy, placement, cluster, counts);
  Shares shares(placement.slots());
  std::vector<int> rare;
  for (int expert = 0; expert < placement.experts(); ++expert) {
    const auto held = placement.replicas().of(expert);
    if (held.size() == 1) {
      shares[held[0]] = 1;
    } else if (counts[expert] == 0) {
      rare.push_back(expert);
    } else {
      for (const int slot : held) shares[slot] = static_cast<double>(tokens[slot]) / counts[expert];
    }
  }
  if (!rare.empty()) place_rare_experts(std::move(rare), placement, cluster, means, shares);
  return shares;
}

}  // namespace tempod::inline solver
