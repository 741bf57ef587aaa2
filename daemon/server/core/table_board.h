// One group's histories and tables: a cell for each size class and layer. It asks the pool for a
// solve when a cell is due, and keeps the result unless what it was given has changed.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "daemon/model/packed_history.h"
#include "daemon/server/core/group_costs.h"
#include "daemon/server/core/solver_pool.h"
#include "daemon/server/core/steering.h"
#include "daemon/server/core/step_assembler.h"
#include "daemon/server/core/step_model.h"
#include "daemon/solver/forecast/plan.h"
#include "proto/rules/size_class.h"
#include "proto/tempod.pb.h"

namespace tempod::inline server {

class TableBoard : public std::enable_shared_from_this<TableBoard> {
 public:
  // The first version, which has no rows.
  static constexpr std::uint64_t kEmptyVersion = 1;

  TableBoard(const GroupShape& shape, std::shared_ptr<const GroupCosts> costs, SolverPool& pool);

  std::shared_ptr<const GroupCosts> costs() const;
  void set_costs(std::shared_ptr<const GroupCosts> costs);
  // Returns whether it is new.
  bool steer(const Steering& steering);
  // Returns whether it is new.
  bool set_placement(int layer, const std::shared_ptr<const Placement>& placement);
  // What the ranks say of their checksums. Returns whether that has just latched them.
  bool set_agreement(Agreement agreement);
  // Whether same-step dispatch is open to the group, now or after probation.
  bool can_search() const;
  void record(const WholeStep& step);
  // Asks for the size classes that have new steps and were last asked for before `before`.
  void refresh_older_than(Clock::time_point before);

  // For an experiment: both policies' tables are kept fresh, and one is served. Refuses a group
  // that is frozen or not on.
  void begin_turns(const std::array<Policy, 2>& policies);
  // Returns the first version with `policy`'s tables, or nothing if some are not yet solved.
  std::optional<std::uint64_t> give_turn(Policy policy);
  void end_turns();

  // Gives the tables that have changed a new version. Returns the current one.
  std::uint64_t publish();
  // What `rank` lacks if it has version `since`; 0 means that it has nothing. For one thread only.
  TableUpdate update_for(int rank, std::uint64_t since) const;

  struct Progress {
    bool has_replicas = false;
    bool has_placements = false;
    Clock::duration longest_wait{};  // for a solve
    Agreement agreement = 0;
    int busiest = 0;  // in `size_classes`: the one with the most recent steps
  };
  Progress describe(v1::GroupStatus& status) const;
  // A copy of the size class with the most recent steps.
  ServedSizeClass busiest() const;

 private:
  // What a solve was given and what it made. It is used outside the lock.
  struct Solved {
    std::shared_ptr<const GroupCosts> costs;
    std::shared_ptr<const Placement> placement;
    Plan plan;
    double solve_us;
    // Until the plan's next trial has started. This and the trial are for the cell's jobs alone.
    std::optional<PackedHistory> chosen_from = {};
    mutable std::map<int, TableRow> rows = {};  // update_for's own: those made so far, by audience
  };
  using Solutions = std::map<Policy, std::shared_ptr<Solved>>;
  struct Cell {
    std::optional<PackedHistory> history;  // from its first batch on; dense layers have none
    bool has_new_batches = false;
    Solutions solutions;  // one for each wanted policy, once it is solved
    std::shared_ptr<const Solved> served;
    std::uint64_t version = 0;  // in which its table last changed
    std::uint64_t asked = 0;
    std::uint64_t answered = 0;
    Clock::time_point waiting_since;
  };
  struct SizeClass {
    std::vector<Cell> cells;  // [layers]
    std::int64_t steps = 0;
    int new_steps = 0;
    double recent_weight = 0;
    Clock::time_point last_refresh;
  };

  std::set<Policy> wanted_for(int layer) const;
  void for_each_cell(const std::function<void(Cell& cell, int size_class, int layer)>& visit);
  void ask_all();
  void refresh(int size_class);
  void ask(int size_class, int layer);
  SolverPool::Job job_for(void (TableBoard::*work)(int, int), int size_class, int layer);
  void solve(int size_class, int layer);
  void start_trials(int size_class, int layer);
  void serve(Cell& cell, int layer);
  const TableRow& row_for(int reporter, const Solved& solved, int size_class, int layer) const;
  Shares shares_for(int reporter, const Solved& solved, int size_class) const;

  const GroupShape shape_;
  SolverPool& pool_;

  mutable std::mutex mutex_;
  std::shared_ptr<const GroupCosts> costs_;
  Steering steering_;
  Agreement agreement_ = 0;
  std::optional<std::array<Policy, 2>> taking_turns_;
  std::optional<Policy> turn_;
  std::vector<std::shared_ptr<const Placement>> placements_;  // [layers]
  std::array<SizeClass, kSizeClasses> classes_;
  std::uint64_t version_ = kEmptyVersion;
  bool changed_ = false;
  std::int64_t solves_ = 0;
  double solve_us_ = 0;  // added over them
  std::int64_t solves_dropped_ = 0;
  std::optional<Clock::time_point> last_solve_;
};

}  // namespace tempod::inline server
