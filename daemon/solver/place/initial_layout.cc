#include "daemon/solver/place/initial_layout.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "daemon/solver/batch/solve.h"
#include "daemon/solver/place/eplb.h"
#include "daemon/solver/place/zones.h"

namespace tempod::inline solver {
namespace {

struct Bin {
  int first_copies = 0;  // room left for each kind
  int spares = 0;
  double load = 0;
  std::vector<Replica> replicas = {};
};

// `unneeded` is the room for first copies that none will take, over all bins: spares may have it.
void put_in_lightest(std::vector<Bin>& bins, int& unneeded, Replica replica, double load) {
  const bool is_spare = replica.in_use == 0;
  Bin* lightest = nullptr;
  for (Bin& bin : bins) {
    const bool fits =
        (is_spare && bin.spares > 0) || (bin.first_copies > 0 && (!is_spare || unneeded > 0));
    // An expert's replicas come one after another.
    const bool has_it = !bin.replicas.empty() && bin.replicas.back().expert == replica.expert;
    if (fits && !has_it && (lightest == nullptr || bin.load < lightest->load)) lightest = &bin;
  }
  if (lightest == nullptr) return;
  if (is_spare && lightest->spares > 0) {
    --lightest->spares;
  } else {
    --lightest->first_copies;
    unneeded -= is_spare;
  }
  lightest->load += load;
  lightest->replicas.push_back(replica);
}

// Packing can end with room only where the last experts already are.
void fill_up(Bin& bin, std::span<const int> by_load) {
  int room = bin.first_copies + bin.spares;
  if (room == 0) return;
  std::vector<bool> held(by_load.size());
  for (const Replica& replica : bin.replicas) held[replica.expert] = true;
  for (std::size_t turn = 0; room > 0; ++turn) {
    const int expert = by_load[turn % held.size()];
    if (held[expert] && turn < held.size()) continue;
    bin.replicas.push_back({.expert = expert});
    --room;
  }
}

std::vector<Bin> pack(std::span<const double> load, int ranks, int slots, double exponent) {
  const int experts = static_cast<int>(load.size());
  const std::vector<int> counts = replica_counts(load, slots, ranks, exponent);
  std::vector<double> replica_load(experts);
  std::ranges::transform(load, counts, replica_load.begin(), std::divides());
  const std::vector<int> by_load = heaviest_first(replica_load);

  const int first_copies = (experts + ranks - 1) / ranks;
  std::vector<Bin> bins(ranks, {first_copies, slots / ranks - first_copies});
  int unneeded = first_copies * ranks - experts;
  for (const int expert : by_load) {
    put_in_lightest(bins, unneeded, {expert, kAlways}, replica_load[expert]);
    for (int copy = 1; copy < counts[expert]; ++copy) {
      put_in_lightest(bins, unneeded, {expert, 0}, replica_load[expert]);
    }
  }
  for (Bin& bin : bins) fill_up(bin, by_load);
  return bins;
}

}  // namespace

Layout packed_layout(std::span<const double> load, const PlaceGoal& goal, double exponent) {
  const int zones = goal.zones();
  std::vector<Replica> replicas;
  for (const Zone& zone : pack_groups(load, goal)) {
    for (const Bin& bin : pack(zone.load, goal.ranks / zones, goal.slots / zones, exponent)) {
      for (const auto& [index, in_use] : bin.replicas) {
        replicas.push_back({zone.experts[index], in_use});
      }
    }
  }
  return {goal.ranks, static_cast<int>(load.size()), std::move(replicas)};
}

Layout layout_of(const Placement& placement) {
  const Dispatch tokens = dispatch_batch(Policy::kTempo, placement, {.cost = {.b = 1}},
                                         std::vector<Count>(placement.experts(), 1));
  std::vector<Replica> replicas;
  replicas.reserve(tokens.size());
  for (int slot = 0; slot < placement.slots(); ++slot) {
    replicas.push_back({placement.phy2log()[slot], tokens[slot] > 0 ? kAlways : InUse{0}});
  }
  return {placement.ranks(), placement.experts(), std::move(replicas)};
}

}  // namespace tempod::inline solver
