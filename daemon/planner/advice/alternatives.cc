#include "daemon/planner/advice/alternatives.h"

#include <algorithm>

#include "daemon/planner/replay/parallel.h"
#include "daemon/solver/place/place.h"

namespace tempod::inline planner {
namespace {

// A fraction of the effort of `tempoctl place`, so the advice understates its gain.
constexpr double kSearchEffort = 0.1;

}  // namespace

std::vector<Alternative> placements_to_try(const Setup& setup) {
  const int ranks = setup.ranks();
  const int experts = setup.routing.experts();
  const int width = setup.slots() / ranks;
  const int least_width = (experts + ranks - 1) / ranks;
  const int increment = std::max(least_width / 16, 1);
  std::vector<Alternative> choices;
  const auto add = [&](Placer placer, int extra) {
    choices.push_back({placer, (width + extra) * ranks, extra});
  };
  add(Placer::kCurrent, 0);
  if (least_width < width) add(Placer::kEplb, least_width - width);
  for (const int extra : {0, increment, 2 * increment}) {
    // Past a copy of every expert on every rank, a slot has nothing to hold.
    if (extra > 0 && width + extra > std::min(experts, kMaxSlots / ranks)) break;
    if (extra > 0 || !setup.is_eplb) add(Placer::kEplb, extra);
    add(Placer::kSearch, extra);
  }
  return choices;
}

std::vector<Placement> placements_for(const Alternative& choice, const Setup& setup,
                                      std::span<const int> layers, std::span<const int> sizes) {
  if (choice.placer == Placer::kCurrent) return of_layers(setup.placements, layers);
  const auto totals = of_layers(before_drift(setup.routing.totals, setup.drift), layers);
  std::vector<Placement> placements = eplb_placements(totals, setup.ranks(), choice.slots);
  if (choice.placer == Placer::kEplb) return placements;

  PlaceGoal goal{.ranks = setup.ranks(), .slots = choice.slots, .top_k = setup.routing.top_k};
  for (const int size : sizes) goal.sizes.push_back({size, setup.cluster_at(size).cost});
  goal.effort = kSearchEffort;
  parallel_for(std::ssize(layers),
               [&](int layer) { placements[layer] = place_experts(totals[layer], goal); });
  return placements;
}

Alternative best_of(std::span<const Alternative> choices, const Tradeoff& tradeoff) {
  return std::ranges::max(choices, {}, [&](const Alternative& choice) {
    const double gigabytes = std::max(choice.extra_slots_per_rank, 0) * tradeoff.slot_gigabytes;
    return choice.gain * tradeoff.expert_share - (choice.with_tempod ? kMinGainForDaemon : 0) -
           (choice.placer != Placer::kCurrent ? kMinGainForPlacement : 0) -
           kMinGainPerGigabyte * gigabytes;
  });
}

}  // namespace tempod::inline planner
