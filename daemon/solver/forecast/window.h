#pragma once

#include <algorithm>
#include <numeric>

#include "daemon/model/history.h"

namespace tempod::inline solver {

// Batches `first` up to, not including, `last` of a history. The history must outlive it.
struct Window {
  const History& history;
  int first;
  int last;

  static Window all(const History& history) { return {history, 0, history.size()}; }
  static Window newest(const History& history, int batches) {
    return {history, history.size() - batches, history.size()};
  }

  // The batches that have come since the history's recorded() was `recorded`, if it still has them.
  static Window since(const History& history, std::int64_t recorded) {
    return newest(history, static_cast<int>(std::clamp<std::int64_t>(history.recorded() - recorded,
                                                                     0, history.size())));
  }

  int size() const { return last - first; }
  std::span<const Count> batch(int index) const { return history.batch(first + index); }
  double picks(int index) const {
    return std::accumulate(batch(index).begin(), batch(index).end(), 0.0);
  }
  double mean_picks() const {
    double sum = 0;
    for (int index = 0; index < size(); ++index) sum += picks(index);
    return sum / size();
  }
};

}  // namespace tempod::inline solver
