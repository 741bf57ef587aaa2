#include "daemon/solver/place/moves.h"

#include <algorithm>
#include <set>

namespace tempod::inline solver {

Placement aligned(const Placement& next, const Placement& current) {
  const int width = next.slots_per_rank();
  std::vector<std::int32_t> phy2log(next.slots(), kEmptySlot);
  for (int first = 0; first < next.slots(); first += width) {
    const auto held = next.phy2log().subspan(first, width);
    std::multiset<std::int32_t> unassigned(held.begin(), held.end());
    for (int slot = first; slot < first + width; ++slot) {
      if (const auto stays = unassigned.extract(current.phy2log()[slot])) {
        phy2log[slot] = stays.value();
      }
    }
    for (int slot = first; !unassigned.empty(); ++slot) {
      if (phy2log[slot] == kEmptySlot)
        phy2log[slot] = unassigned.extract(unassigned.begin()).value();
    }
  }
  return {next.ranks(), next.experts(), std::move(phy2log)};
}

Placement widened(const Placement& placement, int slots) {
  const int width = placement.slots_per_rank();
  std::vector<std::int32_t> phy2log(slots, kEmptySlot);
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    std::ranges::copy(placement.phy2log().subspan(rank * width, width),
                      phy2log.begin() + rank * (slots / placement.ranks()));
  }
  return {placement.ranks(), placement.experts(), std::move(phy2log)};
}

int count_moves(const Placement& current, const Placement& next) {
  int moves = 0;
  for (int slot = 0; slot < next.slots(); ++slot) {
    moves += next.phy2log()[slot] != current.phy2log()[slot];
  }
  return moves;
}

std::vector<Placement> spend_moves(std::span<const std::vector<Rearrangement>> layers,
                                   std::optional<int> max_moves) {
  std::vector<const Rearrangement*> chosen;
  for (const auto& options : layers) chosen.push_back(&options.front());
  int left = max_moves.value_or(kMaxLayerSlots);
  for (;;) {
    const Rearrangement* best = nullptr;
    std::size_t best_layer = 0;
    double best_gain = min_gain_per_move(chosen.front()->placement.slots());
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      for (const Rearrangement& option : layers[layer]) {
        const int added = option.moves - chosen[layer]->moves;
        const double gain = (chosen[layer]->value - option.value) / std::max(added, 1);
        if (added > left || gain <= best_gain) continue;
        best = &option;
        best_layer = layer;
        best_gain = gain;
      }
    }
    if (best == nullptr) break;
    left -= best->moves - chosen[best_layer]->moves;
    chosen[best_layer] = best;
  }
  std::vector<Placement> placements;
  placements.reserve(chosen.size());
  for (const Rearrangement* option : chosen) placements.push_back(option->placement);
  return placements;
}

}  // namespace tempod::inline solver
