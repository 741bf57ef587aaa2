#include "daemon/planner/phase/boundary.h"

#include <algorithm>
#include <cmath>

#include "daemon/planner/replay/regime.h"
#include "daemon/solver/math/zipf.h"

namespace tempod::inline planner {
namespace {

// The least batch size from which on `is_token_bound` holds. Tiny batches may be so too, by the
// fixed times alone, so the search comes from above.
template <typename Test>
std::optional<double> turning_point(Test is_token_bound) {
  constexpr double kPrecision = 1.0001;
  double low = kMaxTokensPerRank;
  while (low >= 1 && is_token_bound(low)) low /= 2;
  if (low < 1 || low == kMaxTokensPerRank) return std::nullopt;
  for (double high = 2 * low; high > low * kPrecision;) {
    const double middle = std::sqrt(low * high);
    (is_token_bound(middle) ? high : low) = middle;
  }
  return low;
}

}  // namespace

Boundary boundary_at(const Setup& setup, double skew) {
  const int ranks = setup.ranks();
  const int top_k = setup.routing.top_k;
  const std::vector<double> chances = zipf_chances(setup.routing.experts(), top_k, skew);
  const auto is_token_bound = [&](double tokens_per_rank, bool holds_hottest) {
    const double tokens = ranks * tokens_per_rank;
    const Cost cost = setup.cluster_at(static_cast<int>(tokens_per_rank)).cost;
    double all_active = 0;
    double all_later_tiles = 0;
    for (const double chance : chances) {
      all_active += 1 - std::pow(1 - chance, tokens);
      all_later_tiles += cost.mean_later_tiles(tokens * chance);
    }
    const double active = std::max(all_active / ranks, 1.0);
    double picks = tokens_per_rank * top_k;
    double later_tiles = all_later_tiles / ranks;
    if (holds_hottest) {
      // The rank has the hottest expert, and this fraction of the other active ones.
      const double others = active > 1 ? (active - 1) / (all_active - 1) : 0;
      const double hottest = tokens * chances[0];
      picks = std::max(picks, std::lerp(hottest, tokens * top_k, others));
      later_tiles =
          std::max(later_tiles, std::lerp(cost.mean_later_tiles(hottest), all_later_tiles, others));
    }
    return binding_resource(cost, active, later_tiles, picks) != Regime::kMemory;
  };
  return {skew, turning_point([&](double size) { return is_token_bound(size, true); }),
          turning_point([&](double size) { return is_token_bound(size, false); })};
}

}  // namespace tempod::inline planner
