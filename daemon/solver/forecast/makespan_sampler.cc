#include "daemon/solver/forecast/makespan_sampler.h"

#include <numeric>

#include "daemon/solver/math/binomial.h"

namespace tempod::inline solver {
namespace {

// A slot's part of the memory-bound line.
struct SlotCost {
  explicit SlotCost(const Cost& cost) : b(cost.b), b2(cost.b2), per_tile(1.0 / cost.tile) {}

  float operator()(float tokens) const {
    const float later_tiles = rounded((tokens - 0.5F) * per_tile - 0.5F);
    return tokens > 0 ? memory_added<float>(*this, 1, later_tiles) : 0;
  }

  float b;
  float b2;
  float per_tile;
};

// One replica's binomial draw from the tokens that its expert's earlier replicas left.
struct ReplicaDraw {
  int expert;
  int slot;
  int rank;
  float left;  // the expected fraction of the expert's tokens, before this draw
  bool is_first;
  bool takes_all;
  Bernoulli chance;
};

std::vector<ReplicaDraw> replica_draws(const Placement& placement, const Shares& shares) {
  std::vector<ReplicaDraw> draws;
  draws.reserve(placement.slots() - placement.experts() + placement.replicated().size());
  for (const int expert : placement.replicated()) {
    double left = 1;
    for (const int slot : placement.replicas().of(expert)) {
      if (shares[slot] <= 0) continue;
      const bool takes_all = shares[slot] >= left - 1e-6;
      draws.push_back({expert, slot, placement.rank_of(slot), static_cast<float>(left), left == 1,
                       takes_all, Bernoulli(takes_all ? 1 : shares[slot] / left)});
      if (takes_all) break;
      left -= shares[slot];
    }
  }
  return draws;
}

struct alignas(64) RankDraws {
  DrawLanes memory_us;
  DrawLanes tokens;
  float delta_us;
};

void draw_dispatches(std::span<const ReplicaDraw> draws, std::span<const Count> counts,
                     std::uint64_t key, SlotCost slot_cost, std::span<RankDraws> ranks) {
  DrawLanes left{};
  for (const ReplicaDraw& draw : draws) {
    const auto count = static_cast<float>(counts[draw.expert]);
    if (count == 0) continue;
    if (draw.is_first) {
#pragma omp simd
      for (int i = 0; i < kDraws; ++i) left[i] = count;
    }
    RankDraws& rank = ranks[draw.rank];
    const auto take = [&](int i, float tokens) {
      rank.memory_us[i] += slot_cost(tokens);
      rank.tokens[i] += tokens;
      left[i] -= tokens;
    };
    if (draw.takes_all) {
#pragma omp simd
      for (int i = 0; i < kDraws; ++i) take(i, left[i]);
    } else {
      draw_binomial(left, count * draw.left, draw.chance, quantiles_for(key + draw.slot), take);
    }
  }
}

double mean_of_slowest(const Cluster& cluster, std::span<const RankDraws> ranks) {
  const Cost cost = cluster.cost;
  DrawLanes slowest{};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankDraws& load = ranks[rank];
    const float slowness = 1 / cluster.speed(rank);
#pragma omp simd
    for (int i = 0; i < kDraws; ++i) {
      const float time = rank_time<float>(cost, load.memory_us[i], load.tokens[i]);
      slowest[i] = greater(slowest[i], slowness * (time + load.delta_us));
    }
  }
  return std::accumulate(slowest.begin(), slowest.end(), 0.0) / kDraws;
}

}  // namespace

MakespanSampler::MakespanSampler(const Placement& placement, const Cluster& cluster,
                                 const Window& window, Simd simd)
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
void MakespanSampler::dispatch_each(const Shares& shares, Visit visit) const {
  const std::vector<ReplicaDraw> draws = replica_draws(placement_, shares);
  const std::int64_t oldest = window_.history.recorded() - window_.history.size() + window_.first;
  std::vector<RankDraws> ranks(placement_.ranks());
  const double delta = cluster_.cost.delta;
  for (int batch = 0; batch < window_.size(); ++batch) {
    const float delta_us = delta > 0 ? delta * window_.picks(batch) : 0;
    vectorised(simd_, [&] {
      for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        ranks[rank].memory_us.fill(fixed_memory_us_[batch * ranks.size() + rank]);
        ranks[rank].delta_us = delta_us;
        ranks[rank].tokens.fill(fixed_tokens_[batch * ranks.size() + rank]);
      }
      draw_dispatches(draws, window_.batch(batch), (oldest + batch) * kMaxSlots,
                      SlotCost(cluster_.cost), ranks);
      visit(batch, std::span<const RankDraws>(ranks));
    });
  }
}

std::vector<double> MakespanSampler::makespans(const Shares& shares) const {
  std::vector<double> times(window_.size());
  dispatch_each(shares, [&](int batch, std::span<const RankDraws> ranks) {
    times[batch] = mean_of_slowest(cluster_, ranks);
  });
  return times;
}

std::vector<BandTimes> MakespanSampler::band_makespans(const Shares& shares) const {
  const auto band = band_of(cluster_);
  std::vector<BandTimes> times(window_.size());
  dispatch_each(shares, [&](int batch, std::span<const RankDraws> ranks) {
    BandTimes& us = times[batch];
    us.front() = mean_of_slowest(band.front(), ranks);
    us.back() = mean_of_slowest(band.back(), ranks);
    // Time never falls as tokens get dearer, so equal ends settle all the points between.
    for (int point = 1; point < kBandPoints - 1; ++point) {
      us[point] = us.front() == us.back() ? us.front() : mean_of_slowest(band[point], ranks);
    }
  });
  return times;
}

std::vector<double> MakespanSampler::mean_rank_times(const Shares& shares) const {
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

double MakespanSampler::mean_makespan(const Shares& shares) const {
  const std::vector<double> times = makespans(shares);
  return std::accumulate(times.begin(), times.end(), 0.0) / times.size();
}

}  // namespace tempod::inline solver
