#include "daemon/planner/phase/boundary.h"

#include <algorithm>
#include <cmath>

#include "daemon/planner/phase/zipf.h"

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
    double active = 0;
    for (const double chance : chances) active += 1 - std::pow(1 - chance, tokens);
    const double held = std::max(active / ranks, 1.0);
    double picks = tokens_per_rank * top_k;
    if (holds_hottest) {
      const double others = held > 1 ? (held - 1) / (active - 1) : 0;
      picks = std::max(picks, tokens * (chances[0] + (top_k - chances[0]) * others));
    }
    const Cost cost = setup.cluster_at(static_cast<int>(tokens_per_rank)).cost;
    return std::max(cost.c + cost.beta * picks, cost.c2 + cost.gamma * picks) >
           cost.a + cost.b * held;
  };
  return {skew, turning_point([&](double size) { return is_token_bound(size, true); }),
          turning_point([&](double size) { return is_token_bound(size, false); })};
}

}  // namespace tempod::inline planner
