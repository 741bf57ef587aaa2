#include "daemon/server/core/layer_solution.h"

#include "daemon/solver/batch/same_step.h"
#include "proto/rules/cuts.h"

namespace tempod::inline server {
namespace {

// The ranks behind a reporter share one row. Only the nearest rule would give them different ones,
// and the mean of those puts the same load on every slot.
Shares shares_for(const GroupShape& shape, int reporter, const Table& table,
                  const Placement& placement, const Cluster& cluster) {
  if (!table.nearest) return table.for_rank(placement, cluster, reporter);
  const int ranks = shape.ranks_behind(reporter);
  Shares mean(shape.slots);
  for (int rank = reporter; rank < reporter + ranks; ++rank) {
    const Shares own = table.for_rank(placement, cluster, rank);
    for (int slot = 0; slot < shape.slots; ++slot) mean[slot] += own[slot] / ranks;
  }
  return mean;
}

}  // namespace

bool LayerSolution::has_same_rows_as(const LayerSolution* before) const {
  const bool had_rows = before != nullptr && before->plan.must_be_sent();
  if (!plan.must_be_sent()) return !had_rows;
  return had_rows && before->placement == placement && before->plan.table == plan.table &&
         before->plan.search.sends_the_same_as(plan.search) &&
         (!plan.search.rounds() || before->costs == costs);
}

// Rows are cached because lease renewals wait behind this work.
const TableRow& LayerSolution::row_for(const GroupShape& shape, int reporter, int size_class,
                                       int layer) const {
  const int node = plan.table.by_node.empty() ? 0 : reporter / shape.ranks_per_node;
  TableRow& row = rows[plan.table.nearest ? reporter : node];
  if (!row.cuts.empty()) return row;
  const Cluster& cluster = costs->clusters[size_class];
  const Shares shares = shares_for(shape, reporter, plan.table, *placement, cluster);
  row = {size_class, layer, epoch_of(placement->phy2log()), cuts_of(placement->replicas(), shares)};
  if (const auto rounds = plan.search.rounds()) {
    row.search = search_words(*placement, plan.search.costs_to_send(cluster), *rounds);
  }
  return row;
}

}  // namespace tempod::inline server
