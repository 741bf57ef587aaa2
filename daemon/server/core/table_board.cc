#include "daemon/server/core/table_board.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>

#include "proto/common/cuts.h"

namespace tempod {
namespace {

// A size class's weight in the overall gain fades over about a hundred steps.
constexpr double kWeightKeptPerStep = 0.99;

// Ranks that are not connected still send tokens. Without them a batch would look smaller than it
// is, and get the table of the wrong regime.
std::vector<Count> scaled(std::span<const Count> counts, double factor) {
  std::vector<Count> larger(counts.size());
  std::ranges::transform(counts, larger.begin(), [factor](Count count) {
    return static_cast<Count>(
        std::min<double>(std::round(count * factor), std::numeric_limits<Count>::max()));
  });
  return larger;
}

}  // namespace

TableBoard::TableBoard(const GroupShape& shape, std::shared_ptr<const GroupCosts> costs,
                       SolverPool& pool)
    : shape_(shape), pool_(pool), costs_(std::move(costs)), placements_(shape.layers) {
  for (SizeClass& size_class : classes_) size_class.cells.resize(shape.layers);
}

std::shared_ptr<const GroupCosts> TableBoard::costs() const {
  const std::lock_guard lock(mutex_);
  return costs_;
}

// A reload that leaves the costs alone must not restart the tables' trials.
void TableBoard::set_costs(std::shared_ptr<const GroupCosts> costs) {
  const std::lock_guard lock(mutex_);
  if (costs->choice.profile == costs_->choice.profile && costs->speeds == costs_->speeds) return;
  costs_ = std::move(costs);
  ask_all();
}

void TableBoard::set_policy(Policy policy) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(policy_, policy) != policy) ask_all();
}

void TableBoard::set_mode(Mode mode) {
  const std::lock_guard lock(mutex_);
  const Mode before = std::exchange(mode_, mode);
  if (before == mode) return;
  for (SizeClass& size_class : classes_) {
    for (Cell& cell : size_class.cells) {
      if (cell.version > 0) cell.version = version_ + 1;
      if (mode == Mode::kOff) cell.solved = nullptr;  // it would be stale by the time it is wanted
    }
  }
  changed_ = true;
  if (before == Mode::kOff) ask_all();
}

void TableBoard::ask_all() {
  for (int size_class = 0; size_class < kSizeClasses; ++size_class) {
    for (int layer = 0; layer < shape_.layers; ++layer) ask(size_class, layer);
  }
}

bool TableBoard::set_placement(int layer, const std::shared_ptr<const Placement>& placement) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(placements_[layer], placement) == placement) return false;
  for (int size_class = 0; size_class < kSizeClasses; ++size_class) ask(size_class, layer);
  return true;
}

void TableBoard::record(const WholeStep& step) {
  std::vector<Count> whole_group;
  if (step.ranks < shape_.ranks) {
    whole_group = scaled(step.counts, static_cast<double>(shape_.ranks) / step.ranks);
  }
  const std::span counts = whole_group.empty() ? step.counts : whole_group;
  const std::size_t width = shape_.nodes() * shape_.experts;

  const std::lock_guard lock(mutex_);
  SizeClass& size_class = classes_[step.size_class];
  for (int pass = 0; pass < shape_.micro_batches * shape_.layers; ++pass) {
    const auto batch = counts.subspan(pass * width, width);
    if (std::ranges::all_of(batch, std::logical_not())) continue;
    Cell& cell = size_class.cells[pass % shape_.layers];
    if (!cell.history) cell.history.emplace(shape_.experts, shape_.nodes());
    cell.history->record(batch);
    cell.has_new_batches = true;
  }
  for (SizeClass& each : classes_) each.recent_weight *= kWeightKeptPerStep;
  size_class.recent_weight += 1;
  if (size_class.steps++ == 0) size_class.last_refresh = Clock::now();
  if (++size_class.new_steps >= kRefreshBatches) refresh(step.size_class);
}

void TableBoard::refresh_older_than(Clock::time_point before) {
  const std::lock_guard lock(mutex_);
  for (int index = 0; index < kSizeClasses; ++index) {
    if (classes_[index].new_steps > 0 && classes_[index].last_refresh <= before) refresh(index);
  }
}

void TableBoard::refresh(int size_class) {
  classes_[size_class].new_steps = 0;
  classes_[size_class].last_refresh = Clock::now();
  for (int layer = 0; layer < shape_.layers; ++layer) {
    if (classes_[size_class].cells[layer].has_new_batches) ask(size_class, layer);
  }
}

// The job holds no data. It reads the cell when it starts, so what it solves is never stale.
void TableBoard::ask(int size_class, int layer) {
  Cell& cell = classes_[size_class].cells[layer];
  if (!cell.history || !placements_[layer] || mode_ == Mode::kOff) return;
  if (cell.asked++ == cell.answered) cell.waiting_since = Clock::now();
  solves_dropped_ += pool_.submit(&cell, [board = weak_from_this(), size_class, layer] {
    try {
      if (const auto alive = board.lock()) alive->solve(size_class, layer);
    } catch (const std::exception& error) {
      spdlog::error("layer {} keeps its table, because a solve failed: {}", layer, error.what());
    }
  });
}

void TableBoard::solve(int size_class, int layer) {
  std::unique_lock lock(mutex_);
  Cell& cell = classes_[size_class].cells[layer];
  const std::uint64_t asked = cell.asked;
  const History history = *cell.history;
  const Policy policy = policy_;
  const auto costs = costs_;
  const auto placement = placements_[layer];
  const auto before = cell.solved;
  cell.has_new_batches = false;
  lock.unlock();

  const auto start = Clock::now();
  const bool warm = before && before->policy == policy && before->costs == costs &&
                    before->placement == placement;
  Plan plan = refresh_plan(policy, shape_.baseline, *placement, costs->clusters[size_class],
                           history, warm ? &before->plan : nullptr);
  const std::chrono::duration<double, std::micro> took = Clock::now() - start;
  auto solved =
      std::make_shared<Solved>(Solved{policy, costs, placement, std::move(plan), took.count()});

  lock.lock();
  cell.answered = asked;
  cell.waiting_since = Clock::now();
  if (policy == policy_ && costs == costs_ && placement == placements_[layer] &&
      mode_ != Mode::kOff) {
    install(cell, std::move(solved));
  } else {
    ++solves_dropped_;  // the change has asked for another
  }
}

void TableBoard::install(Cell& cell, std::shared_ptr<const Solved> solved) {
  const Solved* before = cell.solved.get();
  const bool had_table = before != nullptr && before->plan.must_be_sent();
  const bool same = !solved->plan.must_be_sent()
                        ? !had_table
                        : had_table && before->placement == solved->placement &&
                              before->plan.table == solved->plan.table;
  if (!same) {
    cell.version = version_ + 1;
    changed_ = true;
  }
  cell.solved = std::move(solved);
  last_solve_ = Clock::now();
}

std::uint64_t TableBoard::publish() {
  const std::lock_guard lock(mutex_);
  return version_ += std::exchange(changed_, false);
}

TableUpdate TableBoard::update_for(int rank, std::uint64_t since) const {
  TableUpdate update;
  std::vector<std::shared_ptr<const Solved>> sources;
  {
    const std::lock_guard lock(mutex_);
    update.version = version_;
    for (int size_class = 0; since != version_ && size_class < kSizeClasses; ++size_class) {
      for (int layer = 0; layer < shape_.layers; ++layer) {
        const Cell& cell = classes_[size_class].cells[layer];
        if (cell.version <= since) continue;
        update.rows.push_back({size_class, layer});
        sources.push_back(mode_ == Mode::kOn ? cell.solved : nullptr);
      }
    }
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i] || !sources[i]->plan.must_be_sent()) continue;
    update.rows[i] = row_for(rank, *sources[i], update.rows[i].size_class, update.rows[i].layer);
  }
  return update;
}

// A row is made once for all who share it, because every lease waits behind this work.
const TableRow& TableBoard::row_for(int reporter, const Solved& solved, int size_class,
                                    int layer) const {
  const Table& table = solved.plan.table;
  const int node = table.by_node.empty() ? 0 : reporter / shape_.ranks_per_node;
  TableRow& row = solved.rows[table.nearest ? reporter : node];
  if (row.cuts.empty()) {
    const Placement& placement = *solved.placement;
    row = {size_class, layer, epoch_of(placement.phy2log()),
           cuts_of(placement.replicas(), shares_for(reporter, solved, size_class))};
  }
  return row;
}

// The ranks behind a reporter share one row. Only the nearest rule would give them different ones,
// and their mean loads every slot alike.
Shares TableBoard::shares_for(int reporter, const Solved& solved, int size_class) const {
  const Table& table = solved.plan.table;
  const int ranks = table.nearest ? shape_.ranks_behind(reporter) : 1;
  Shares mean(shape_.slots);
  for (int rank = reporter; rank < reporter + ranks; ++rank) {
    const Shares own = table.for_rank(*solved.placement, solved.costs->clusters[size_class], rank);
    for (int slot = 0; slot < shape_.slots; ++slot) mean[slot] += own[slot] / ranks;
  }
  return mean;
}

TableBoard::Progress TableBoard::describe(v1::GroupStatus& status) const {
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  Progress progress;
  for (const auto& placement : placements_) {
    progress.has_placements |= placement != nullptr;
    progress.has_replicas |= placement && !placement->replicated().empty();
  }

  double weighted_us = 0, weighted_baseline_us = 0, solve_us = 0;
  int solves = 0, pending = 0;
  for (int index = 0; index < kSizeClasses; ++index) {
    const SizeClass& size_class = classes_[index];
    if (size_class.steps == 0) continue;
    v1::SizeClassStatus& shown = *status.add_size_classes();
    shown.set_least_tokens_per_rank(least_tokens_per_rank(index));
    shown.set_steps(static_cast<double>(size_class.steps));
    for (const Cell& cell : size_class.cells) {
      const bool waiting = cell.asked != cell.answered;
      if (waiting)
        progress.longest_wait = std::max(progress.longest_wait, now - cell.waiting_since);
      pending += waiting || cell.version > version_;
      if (!cell.solved) continue;
      const Plan& plan = cell.solved->plan;
      shown.set_layers_on_table(shown.layers_on_table() + plan.must_be_sent());
      shown.set_makespan_us(shown.makespan_us() + plan.expected_us);
      shown.set_baseline_us(shown.baseline_us() + plan.baseline_us);
      status.set_solve_us_max(std::max(status.solve_us_max(), cell.solved->solve_us));
      solve_us += cell.solved->solve_us;
      ++solves;
    }
    weighted_us += size_class.recent_weight * shown.makespan_us();
    weighted_baseline_us += size_class.recent_weight * shown.baseline_us();
  }

  status.set_mode(std::string(name_of(mode_)));
  status.set_policy(std::string(name_of(policy_)));
  status.set_table_version(static_cast<double>(version_));
  status.set_solves_pending(pending);
  status.set_solves_dropped(static_cast<double>(solves_dropped_));
  if (solves > 0) status.set_solve_us_mean(solve_us / solves);
  if (weighted_baseline_us > 0) status.set_modelled_gain(1 - weighted_us / weighted_baseline_us);
  if (last_solve_) {
    status.set_table_age_ms(std::chrono::duration<double, std::milli>(now - *last_solve_).count());
  }
  return progress;
}

}  // namespace tempod
