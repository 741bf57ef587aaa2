#include "daemon/solver/place/proposals.h"

#include <cmath>
#include <utility>

namespace tempod::inline solver {
namespace {

constexpr int kMostRivals = 8;

}  // namespace

int Proposals::any_replica() {
  return dice_.pick(layout_.slots_of(dice_.pick(layout_.replicated())));
}

int Proposals::in_zone_of(int slot) { return slot - slot % zone_slots_ + dice_.below(zone_slots_); }

int Proposals::other_replica(int slot) {
  const auto slots = layout_.slots_of(layout_.at(slot).expert);
  const int other = slots[dice_.below(slots.size() - 1)];
  return other == slot ? slots.back() : other;
}

double Proposals::load_of(int slot) const {
  const int expert = layout_.at(slot).expert;
  return parts_[expert] / layout_.slots_of(expert).size();
}

// Of a few slots, the one most like this: exchanging unlike ones seldom pays.
Change Proposals::exchange(int slot) {
  const auto unlikeness = [&](int other) {
    const InUse other_use = layout_.at(other).in_use ^ layout_.at(slot).in_use;
    return std::pair(!sizes_.empty() && (other_use & sizes_[0]) != 0,
                     std::abs(load_of(other) - load_of(slot)));
  };
  int other = in_zone_of(slot);
  for (int draws = dice_.below(kMostRivals); draws > 0; --draws) {
    const int rival = in_zone_of(slot);
    if (unlikeness(rival) < unlikeness(other)) other = rival;
  }
  if (layout_.holds(layout_.rank_of(other), layout_.at(slot).expert) ||
      layout_.holds(layout_.rank_of(slot), layout_.at(other).expert)) {
    return {};
  }
  return Change().put(slot, layout_.at(other)).put(other, layout_.at(slot));
}

// A replica gives way to one of another expert, more often a busy one, which may take over from it.
Change Proposals::reassign(int slot) {
  int source = in_zone_of(slot);
  for (int draws = dice_.below(kMostRivals); draws > 0; --draws) {
    const int rival = in_zone_of(slot);
    if (load_of(rival) > load_of(source)) source = rival;
  }
  const Replica coming = layout_.at(source);
  if (layout_.holds(layout_.rank_of(slot), coming.expert)) return {};
  const int heir = other_replica(slot);
  Change change;
  change.put(heir, {layout_.at(heir).expert,
                    static_cast<InUse>(layout_.at(heir).in_use | layout_.at(slot).in_use)});
  if (dice_.one_in(2)) return change.put(slot, {coming.expert, 0});
  return change.put(slot, coming).put(source, {coming.expert, 0});
}

// Two replicas trade their use at one size or at all, or come to share an expert, or stop sharing.
Change Proposals::reuse(int slot) {
  if (sizes_.empty()) return {};
  const int other = other_replica(slot);
  Replica first = layout_.at(slot);
  Replica second = layout_.at(other);
  if (dice_.one_in(2)) return Change().put(slot, second).put(other, first);
  const InUse size = dice_.pick(sizes_);
  if ((first.in_use & size) == 0) return {};
  second.in_use |= size;
  if (dice_.one_in(2)) first.in_use ^= size;
  return Change().put(slot, first).put(other, second);
}

Change Proposals::next() {
  const int percentile = dice_.below(100);
  if (layout_.replicated().empty() || percentile < 30)
    return exchange(dice_.below(layout_.slots()));
  if (percentile < 75) return exchange(any_replica());
  return percentile < 85 ? reassign(any_replica()) : reuse(any_replica());
}

}  // namespace tempod::inline solver
