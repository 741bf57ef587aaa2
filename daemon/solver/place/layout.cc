#include "daemon/solver/place/layout.h"

#include <algorithm>
#include <utility>

namespace tempod::inline solver {
namespace {

void insert(std::vector<int>& sorted, int value) {
  sorted.insert(std::ranges::lower_bound(sorted, value), value);
}

void erase(std::vector<int>& sorted, int value) {
  sorted.erase(std::ranges::lower_bound(sorted, value));
}

}  // namespace

Layout::Layout(int ranks, int experts, std::vector<Replica> replicas)
    : width_(static_cast<int>(replicas.size()) / ranks),
      replicas_(std::move(replicas)),
      slots_of_(experts) {
  for (int slot = 0; slot < slots(); ++slot) {
    rank_of_.push_back(slot / width_);
    slots_of_[at(slot).expert].push_back(slot);
  }
  for (int expert = 0; expert < experts; ++expert) {
    if (slots_of_[expert].size() > 1) replicated_.push_back(expert);
  }
}

bool Layout::holds(int rank, int expert) const {
  return std::ranges::any_of(slots_of_[expert], [&](int slot) { return rank_of(slot) == rank; });
}

Change Layout::apply(const Change& change) {
  Change undo;
  for (const auto& [slot, replica] : change.edits()) {
    const int leaving = at(slot).expert;
    undo.put(slot, std::exchange(replicas_[slot], replica));
    if (leaving == replica.expert) continue;
    erase(slots_of_[leaving], slot);
    if (slots_of_[leaving].size() == 1) erase(replicated_, leaving);
    insert(slots_of_[replica.expert], slot);
    if (slots_of_[replica.expert].size() == 2) insert(replicated_, replica.expert);
  }
  return undo;
}

Placement Layout::placement() const {
  std::vector<std::int32_t> phy2log(slots());
  std::ranges::transform(replicas_, phy2log.begin(), &Replica::expert);
  return {ranks(), static_cast<int>(slots_of_.size()), std::move(phy2log)};
}

}  // namespace tempod::inline solver
