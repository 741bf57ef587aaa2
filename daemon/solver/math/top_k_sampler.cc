#include "daemon/solver/math/top_k_sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tempod::inline solver {
namespace {

// A stratum's length. Whole numbers, so that rounding cannot make an expert longer than this.
constexpr std::int64_t kUnit = std::int64_t{1} << 30;

std::vector<int> all_experts(std::size_t experts) {
  std::vector<int> order(experts);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// [experts]: in proportion to the weights, but none above kUnit, and top_k units in all.
std::vector<std::int64_t> lengths_of(std::span<const double> weights, int top_k) {
  std::vector<int> order = all_experts(weights.size());
  std::ranges::stable_sort(order, {}, [&](int expert) { return weights[expert]; });
  std::vector<double> weight_up_to(order.size());
  std::transform_inclusive_scan(order.begin(), order.end(), weight_up_to.begin(), std::plus(),
                                [&](int expert) { return weights[expert]; });

  std::vector<std::int64_t> lengths(weights.size());
  std::int64_t left = top_k * kUnit;
  for (auto at = std::ssize(order) - 1; at >= 0 && left > 0; --at) {
    const auto length = std::llround(left * (weights[order[at]] / weight_up_to[at]));
    left -= lengths[order[at]] = std::min<std::int64_t>(length, kUnit);
  }
  return lengths;
}

}  // namespace

TopKSampler::TopKSampler(std::span<const double> weights, int top_k, Random random)
    : strata_(top_k) {
  constexpr double kRounding = 1.001;
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  is_capped_ = std::ranges::max(weights) * top_k > sum * kRounding;

  // Experts of one stratum never share a token, so the order must not follow their ids.
  std::vector<int> order = all_experts(weights.size());
  random.shuffle(std::span(order));
  const std::vector<std::int64_t> lengths = lengths_of(weights, top_k);
  std::int64_t start = 0;
  for (const int expert : order) {
    if (lengths[expert] == 0) continue;
    const std::int64_t near = std::min(lengths[expert], kUnit - start % kUnit);
    strata_[start / kUnit].experts.push_back(expert);
    strata_[start / kUnit].lengths.push_back(near);
    if (const std::int64_t far = lengths[expert] - near; far > 0) {
      strata_[start / kUnit + 1].carried = expert;
      strata_[start / kUnit + 1].carry_below = (far << 32) / (kUnit - near);
    }
    start += lengths[expert];
  }
  for (Stratum& stratum : strata_) stratum.cells = alias_table(stratum);
}

// Walker's method: equal cells, each shared by at most two experts.
std::vector<TopKSampler::Cell> TopKSampler::alias_table(const Stratum& stratum) {
  const auto size = std::ssize(stratum.experts);
  const std::int64_t cell_length = std::reduce(stratum.lengths.begin(), stratum.lengths.end());
  std::vector<Cell> cells(size);
  std::vector<std::int64_t> left(size);
  std::vector<int> shorter;
  std::vector<int> longer;
  for (int at = 0; at < size; ++at) {
    cells[at].expert = cells[at].alias = static_cast<std::int16_t>(stratum.experts[at]);
    left[at] = stratum.lengths[at] * size;
    (left[at] < cell_length ? shorter : longer).push_back(at);
  }
  while (!shorter.empty()) {
    const int at = shorter.back();
    const int donor = longer.back();
    shorter.pop_back();
    cells[at].keep_below = static_cast<std::uint32_t>((left[at] << 32) / cell_length);
    cells[at].alias = cells[donor].expert;
    left[donor] -= cell_length - left[at];
    if (left[donor] < cell_length) {
      longer.pop_back();
      shorter.push_back(donor);
    }
  }
  return cells;
}

void TopKSampler::draw_ids(Random random, std::span<std::int32_t> ids) const {
  // Masks in place of branches, which would be mispredicted half of the time.
  const auto choose = [](bool first, int a, int b) { return b ^ ((a ^ b) & -int{first}); };
  const std::size_t top_k = strata_.size();
  for (std::size_t pick = 0; pick < top_k; ++pick) {
    const Stratum& stratum = strata_[pick];
    const std::span cells = stratum.cells;
    const int carried = stratum.carried;
    const std::uint64_t carry_below = stratum.carry_below;
    for (std::size_t at = pick; at < ids.size(); at += top_k) {
      const std::uint64_t bits = random.bits();
      const std::uint64_t point = (bits >> 32) * cells.size();
      const Cell cell = cells[point >> 32];
      const int own = choose((point & UINT32_MAX) < cell.keep_below, cell.expert, cell.alias);
      const int missed = pick > 0 && ids[at - 1] != carried;
      ids[at] = choose((bits & UINT32_MAX) < carry_below * missed, carried, own);
    }
  }
}

void TopKSampler::draw_counts(Random random, std::int64_t tokens, std::span<Count> counts) const {
  std::ranges::fill(counts, 0);
  for (const Stratum& stratum : strata_) {
    std::int64_t left = tokens;
    if (stratum.carried >= 0) {
      const auto more =
          random.binomial(tokens - counts[stratum.carried], stratum.carry_below * 0x1p-32);
      counts[stratum.carried] += more;
      left -= more;
    }
    double length_left = std::reduce(stratum.lengths.begin(), stratum.lengths.end());
    for (std::size_t at = 0; at < stratum.experts.size(); ++at) {
      left -= counts[stratum.experts[at]] =
          random.binomial(left, stratum.lengths[at] / length_left);
      length_left -= stratum.lengths[at];
    }
  }
}

}  // namespace tempod::inline solver
