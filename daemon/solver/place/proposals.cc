#include "daemon/solver/place/proposals.h"

#include <cmath>
#include <utility>

namespace tempod::inline solver {
namespace {

constexpr int kMostCandidates = 8;

}  // namespace

int Proposals::any_replica() {
  return random_.pick(layout_.slots_of(random_.pick(layout_.replicated())));
}

int Proposals::in_zone_of(int slot) {
  return slot - slot % zone_slots_ + random_.below(zone_slots_);
}

int Proposals::other_replica(int slot) {
  const auto slots = layout_.slots_of(layout_.at(slot).expert);
  const int other = slots[random_.below(slots.size() - 1)];
  return other == slot ? slots.back() : other;
}

double Proposals::load_of(int slot) const {
  const int expert = layout_.at(slot).expert;
  return fractions_[expert] / layout_.slots_of(expert).size();
}

// Swaps a slot with the most similar of a few random ones, since other swaps seldom help.
Change Proposals::exchange(int slot) {
  const auto difference = [&](int other) {
    const InUse other_use = layout_.at(other).in_use ^ layout_.at(slot).in_use;
    return std::pair(!sizes_.empty() && (other_use & sizes_[0]) != 0,
                     std::abs(load_of(other) - load_of(slot)));
  };
  int other = in_zone_of(slot);
  for (int draws = random_.below(kMostCandidates); draws > 0; --draws) {
    const int candidate = in_zone_of(slot);
    if (difference(candidate) < difference(other)) other = candidate;
  }
  if (layout_.holds(layout_.rank_of(other), layout_.at(slot).expert) ||
      layout_.holds(layout_.rank_of(slot), layout_.at(other).expert)) {
    return {};
  }
  return Change().put(slot, layout_.at(other)).put(other, layout_.at(slot));
}

// Gives a replica's slot to another expert, more often a busy one. The new replica may take over
// the tokens of that expert's old one.
Change Proposals::reassign(int slot) {
  int source = in_zone_of(slot);
  for (int draws = random_.below(kMostCandidates); draws > 0; --draws) {
    const int candidate = in_zone_of(slot);
    if (load_of(candidate) > load_of(source)) source = candidate;
  }
  const Replica coming = layout_.at(source);
  if (layout_.holds(layout_.rank_of(slot), coming.expert)) return {};
  const int sibling = other_replica(slot);
  Change change;
  change.put(sibling, {layout_.at(sibling).expert,
                       static_cast<InUse>(layout_.at(sibling).in_use | layout_.at(slot).in_use)});
  if (random_.one_in(2)) return change.put(slot, {coming.expert, 0});
  return change.put(slot, coming).put(source, {coming.expert, 0});
}

// Changes which of two replicas are in use: swaps them at all sizes, or at one size moves the use
// to the other or shares it.
Change Proposals::change_use(int slot) {
  if (sizes_.empty()) return {};
  const int other = other_replica(slot);
  Replica first = layout_.at(slot);
  Replica second = layout_.at(other);
  if (random_.one_in(2)) return Change().put(slot, second).put(other, first);
  const InUse size = random_.pick(sizes_);
  if ((first.in_use & size) == 0) return {};
  second.in_use |= size;
  if (random_.one_in(2)) first.in_use ^= size;
  return Change().put(slot, first).put(other, second);
}

Change Proposals::next() {
  const int percentile = random_.below(100);
  if (layout_.replicated().empty() || percentile < 30)
    return exchange(random_.below(layout_.slots()));
  if (percentile < 75) return exchange(any_replica());
  return percentile < 85 ? reassign(any_replica()) : change_use(any_replica());
}

}  // namespace tempod::inline solver
