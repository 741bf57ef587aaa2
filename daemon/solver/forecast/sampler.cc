#include "daemon/solver/forecast/sampler.h"

#include <numeric>

#include "daemon/solver/math/binomial.h"

namespace tempod::inline solver {
namespace {

// A slot's part of the memory-bound line.
struct SlotCost {
  explicit SlotCost(const Cost& cost)
      : first(cost.b), further(cost.b2), per_tile(1.0 / cost.tile) {}

  float operator()(float tokens) const {
    const float further_tiles = rounded((tokens - 0.5F) * per_tile - 0.5F);
    return tokens > 0 ? first + further * further_tiles : 0;
  }

  float first;
  float further;
  float per_tile;
};

// One replica's turn to take from the tokens that its expert has left.
struct Turn {
  int expert;
  int slot;
  int rank;
  float left;  // the expected part of the expert's tokens, before this turn
  bool is_first;
  bool takes_all;
  Chance chance;
};

std::vector<Turn> turns_of(const Placement& placement, const Shares& shares) {
  std::vector<Turn> turns;
  turns.reserve(placement.slots() - placement.experts() + placement.replicated().size());
  for (const int expert : placement.replicated()) {
    double left = 1;
    for (const int slot : placement.replicas().of(expert)) {
      if (shares[slot] <= 0) continue;
      const bool takes_all = shares[slot] >= left - 1e-6;
      turns.push_back({expert, slot, placement.rank_of(slot), static_cast<float>(left), left == 1,
                       takes_all, Chance(takes_all ? 1 : shares[slot] / left)});
      if (takes_all) break;
      left -= shares[slot];
    }
  }
  return turns;
}

struct alignas(64) RankDraws {
  DrawLanes memory_us;
  DrawLanes tokens;
};

void draw_dispatches(std::span<const Turn> turns, std::span<const Count> counts, std::uint64_t key,
                     SlotCost slot_cost, std::span<RankDraws> ranks) {
  DrawLanes left{};
  for (const Turn& turn : turns) {
    const auto count = static_cast<float>(counts[turn.expert]);
    if (count == 0) continue;
    if (turn.is_first) {
#pragma omp simd
      for (int i = 0; i < kDraws; ++i) left[i] = count;
    }
    RankDraws& rank = ranks[turn.rank];
    const auto take = [&](int i, float tokens) {
      rank.memory_us[i] += slot_cost(tokens);
      rank.tokens[i] += tokens;
      left[i] -= tokens;
    };
    if (turn.takes_all) {
#pragma omp simd
      for (int i = 0; i < kDraws; ++i) take(i, left[i]);
    } else {
      draw_binomial(left, count * turn.left, turn.chance, luck_of(key + turn.slot), take);
    }
  }
}

double mean_of_slowest(const Cluster& cluster, std::span<const RankDraws> ranks) {
  const Cost& cost = cluster.cost;
  const float a = cost.a, c = cost.c, beta = cost.beta, c2 = cost.c2, gamma = cost.gamma;
  DrawLanes slowest{};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankDraws& load = ranks[rank];
    const float slowness = 1 / cluster.speed(rank);
#pragma omp simd
    for (int i = 0; i < kDraws; ++i) {
      const float by_tokens = greater(c + beta * load.tokens[i], c2 + gamma * load.tokens[i]);
      slowest[i] = greater(slowest[i], slowness * greater(a + load.memory_us[i], by_tokens));
    }
  }
  return std::accumulate(slowest.begin(), slowest.end(), 0.0) / kDraws;
}

}  // namespace

Sampler::Sampler(const Placement& placement, const Cluster& cluster, const Window& window,
                 Simd simd)
    : placement_(placement),
      cluster_(cluster),
      window_(window),
      simd_(simd),
      fixed_memory_us_(static_cast<std::size_t>(window.size()) * placement.ranks()),
      fixed_tokens_(fixed_memory_us_.size()) {
  std::vector<std::pair<int, int>> fixed;  // expert, rank
  fixed.reserve(placement.experts());
  for (int expert = 0; expert < placement.experts(); ++expert) {
    const auto held = placement.replicas().of(expert);
    if (held.size() == 1) fixed.emplace_back(expert, placement.rank_of(held[0]));
  }
  const SlotCost slot_cost(cluster.cost);
  std::vector<float> memory_us(placement.experts());
  for (int batch = 0; batch < window.size(); ++batch) {
    const auto counts = window.batch(batch);
    vectorised(simd, [&] {
#pragma omp simd
      for (std::size_t i = 0; i < counts.size(); ++i) memory_us[i] = slot_cost(counts[i]);
    });
    const std::size_t row = static_cast<std::size_t>(batch) * placement.ranks();
    for (const auto& [expert, rank] : fixed) {
      fixed_memory_us_[row + rank] += memory_us[expert];
      fixed_tokens_[row + rank] += counts[expert];
    }
  }
}

template <typename Visit>
void Sampler::dispatch_each(const Shares& shares, Visit visit) const {
  const std::vector<Turn> turns = turns_of(placement_, shares);
  const std::int64_t oldest = window_.history.recorded() - window_.history.size() + window_.first;
  std::vector<RankDraws> ranks(placement_.ranks());
  for (int batch = 0; batch < window_.size(); ++batch) {
    vectorised(simd_, [&] {
      for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        ranks[rank].memory_us.fill(fixed_memory_us_[batch * ranks.size() + rank]);
        ranks[rank].tokens.fill(fixed_tokens_[batch * ranks.size() + rank]);
      }
      draw_dispatches(turns, window_.batch(batch), (oldest + batch) * kMaxSlots,
                      SlotCost(cluster_.cost), ranks);
      visit(batch, std::span<const RankDraws>(ranks));
    });
  }
}

std::vector<double> Sampler::makespans(const Shares& shares) const {
  std::vector<double> times(window_.size());
  dispatch_each(shares, [&](int batch, std::span<const RankDraws> ranks) {
    times[batch] = mean_of_slowest(cluster_, ranks);
  });
  return times;
}

std::vector<double> Sampler::mean_rank_times(const Shares& shares) const {
  const Cluster unit_speed{cluster_.cost};
  std::vector<double> times(placement_.ranks());
  dispatch_each(shares, [&](int, std::span<const RankDraws> ranks) {
    for (int rank = 0; rank < placement_.ranks(); ++rank) {
      times[rank] += mean_of_slowest(unit_speed, ranks.subspan(rank, 1)) / cluster_.speed(rank) /
                     window_.size();
    }
  });
  return times;
}

double Sampler::mean_makespan(const Shares& shares) const {
  const std::vector<double> times = makespans(shares);
  return std::accumulate(times.begin(), times.end(), 0.0) / times.size();
}

}  // namespace tempod::inline solver
