// The inputs and the result of one solve, for one layer and size class, and the table rows that
// ranks get from it. Threads share it without the group's locks.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "daemon/model/packed_history.h"
#include "daemon/server/core/group_costs.h"
#include "daemon/solver/forecast/plan.h"

namespace tempod::inline server {

struct LayerSolution {
  std::shared_ptr<const GroupCosts> costs;
  std::shared_ptr<const Placement> placement;
  double off_table;  // as in Cluster
  Plan plan;
  double solve_us;
  // The history that the plan was chosen from, kept until its next trial has started. Only the
  // layer's own solver jobs may touch this and plan.trial.
  std::optional<PackedHistory> chosen_from = {};
  mutable std::map<int, TableRow> rows = {};  // row_for's cache, by node or by reporter

  // What the plan was made for.
  Cluster cluster(int size_class) const { return costs->cluster(size_class, off_table); }
  // Whether ranks that hold the rows of `before`, which may be null, need no update.
  bool has_same_rows_as(const LayerSolution* before) const;
  // The row for the ranks that `reporter` speaks for. Only the publisher thread may call it.
  const TableRow& row_for(const GroupShape& shape, int reporter, int size_class, int layer) const;
};

}  // namespace tempod::inline server
