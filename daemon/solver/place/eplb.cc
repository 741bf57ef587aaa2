#include "daemon/solver/place/eplb.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace tempod::inline solver {
namespace {

// (key, index) pairs: the least key comes first, and the lowest index among equals.
using LeastFirst = std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>,
                                       std::greater<>>;

// [experts]
std::vector<int> replica_counts(std::span<const double> load, int slots) {
  std::vector<int> replicas(load.size(), 1);
  LeastFirst busiest;
  for (int expert = 0; expert < std::ssize(load); ++expert) busiest.emplace(-load[expert], expert);
  for (auto filled = std::ssize(load); filled < slots; ++filled) {
    const int expert = busiest.top().second;
    busiest.pop();
    busiest.emplace(-load[expert] / ++replicas[expert], expert);
  }
  return replicas;
}

}  // namespace

Placement eplb_placement(std::span<const double> load, int ranks, int slots) {
  const int experts = static_cast<int>(load.size());
  check_layer_shape(ranks, experts, slots);
  const std::vector<int> replicas = replica_counts(load, slots);
  const auto replica_load = [&](int expert) { return load[expert] / replicas[expert]; };
  std::vector<int> heaviest_first(experts);
  std::iota(heaviest_first.begin(), heaviest_first.end(), 0);
  std::ranges::stable_sort(heaviest_first, std::greater(), replica_load);

  const int width = slots / ranks;
  std::vector<std::int32_t> phy2log(slots);
  std::vector<int> filled(ranks);
  LeastFirst with_room;
  for (int rank = 0; rank < ranks; ++rank) with_room.emplace(0, rank);
  for (const int expert : heaviest_first) {
    for (int replica = 0; replica < replicas[expert]; ++replica) {
      const auto [packed, rank] = with_room.top();
      with_room.pop();
      phy2log[rank * width + filled[rank]] = expert;
      if (++filled[rank] < width) with_room.emplace(packed + replica_load(expert), rank);
    }
  }
  return {ranks, experts, std::move(phy2log)};
}

}  // namespace tempod::inline solver
