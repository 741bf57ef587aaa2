#include "daemon/solver/place/eplb.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

namespace tempod::inline solver {
namespace {

// (key, index) pairs: the least key comes first, and the lowest index among equals.
using LeastFirst = std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>,
                                       std::greater<>>;

}  // namespace

std::vector<int> heaviest_first(std::span<const double> weights) {
  std::vector<int> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int item) { return weights[item]; });
  return order;
}

std::vector<int> replica_counts(std::span<const double> load, int slots, int most,
                                double exponent) {
  std::vector<int> replicas(load.size(), 1);
  LeastFirst busiest;
  const auto offer = [&](int expert) {
    if (replicas[expert] < most)
      busiest.emplace(-load[expert] / std::pow(replicas[expert], exponent), expert);
  };
  for (int expert = 0; expert < std::ssize(load); ++expert) offer(expert);
  for (auto filled = std::ssize(load); filled < slots && !busiest.empty(); ++filled) {
    const int expert = busiest.top().second;
    busiest.pop();
    ++replicas[expert];
    offer(expert);
  }
  return replicas;
}

std::vector<int> balanced_packing(std::span<const double> weights, int packs) {
  const int width = static_cast<int>(weights.size()) / packs;
  std::vector<int> items(weights.size());
  std::vector<int> filled(packs);
  LeastFirst with_room;
  for (int pack = 0; pack < packs; ++pack) with_room.emplace(0, pack);
  for (const int item : heaviest_first(weights)) {
    const auto [weight, pack] = with_room.top();
    with_room.pop();
    items[pack * width + filled[pack]] = item;
    if (++filled[pack] < width) with_room.emplace(weight + weights[item], pack);
  }
  return items;
}

Placement eplb_placement(std::span<const double> load, int ranks, int slots) {
  const int experts = static_cast<int>(load.size());
  check_layer_shape(ranks, experts, slots);
  const std::vector<int> replicas = replica_counts(load, slots, slots, 1);
  std::vector<int> expert_of;  // [replicas of all experts]
  std::vector<double> load_of;
  for (int expert = 0; expert < experts; ++expert) {
    expert_of.insert(expert_of.end(), replicas[expert], expert);
    load_of.insert(load_of.end(), replicas[expert], load[expert] / replicas[expert]);
  }
  std::vector<std::int32_t> phy2log(slots);
  std::ranges::transform(balanced_packing(load_of, ranks), phy2log.begin(),
                         [&](int replica) { return expert_of[replica]; });
  return {ranks, experts, std::move(phy2log)};
}

}  // namespace tempod::inline solver
