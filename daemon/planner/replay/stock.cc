#include "daemon/planner/replay/stock.h"

#include "daemon/solver/batch/baselines.h"

namespace tempod::inline planner {
namespace {

std::vector<std::int32_t> in_order(int ranks, int experts) {
  const int width = (experts + ranks - 1) / ranks;
  std::vector<std::int32_t> phy2log(ranks * width, kEmptySlot);
  for (int rank = 0, expert = 0; rank < ranks; ++rank) {
    const int held = experts / ranks + (rank < experts % ranks ? 1 : 0);
    for (int place = 0; place < held; ++place) phy2log[rank * width + place] = expert++;
  }
  return phy2log;
}

}  // namespace

StockEngine::StockEngine(int ranks, int experts)
    : placement_(ranks, experts, in_order(ranks, experts)) {}

double StockEngine::makespan_us(const Cluster& cluster, std::span<const Count> counts) const {
  return makespan(placement_, cluster, dispatch_static(placement_, counts));
}

}  // namespace tempod::inline planner
