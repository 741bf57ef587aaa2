#include "daemon/server/core/table_board.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>

#include "daemon/solver/batch/same_step.h"
#include "proto/rules/cuts.h"

namespace tempod::inline server {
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

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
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

bool TableBoard::set_agreement(Agreement agreement) {
  const std::lock_guard lock(mutex_);
  if (agreement_ == kLatched) return false;
  agreement_ = (agreement & kLatched) != 0 ? kLatched : agreement;
  return agreement_ == kLatched;
}

bool TableBoard::can_search() const {
  const std::lock_guard lock(mutex_);
  return shape_.same_step && agreement_ != kLatched;
}

bool TableBoard::steer(const Steering& steering) {
  const std::lock_guard lock(mutex_);
  const Steering before = std::exchange(steering_, steering);
  if (before == steering) return false;
  for_each_cell([&](Cell& cell, int size_class, int layer) {
    if (before.mode != steering.mode && cell.version > 0) cell.version = version_ + 1;
    if (steering.mode == Mode::kOff) {  // they would be stale by the time they are wanted
      cell.solutions.clear();
      cell.served = nullptr;
    }
    if (!before.solves() || before.policy_of_layer(layer) != steering.policy_of_layer(layer)) {
      ask(size_class, layer);
    }
  });
  changed_ |= before.mode != steering.mode;
  return true;
}

void TableBoard::begin_turns(const std::array<Policy, 2>& policies) {
  const std::lock_guard lock(mutex_);
  if (steering_.frozen) refuse("the group is frozen; run `tempoctl resume` first");
  if (steering_.mode != Mode::kOn) {
    refuse("the group's mode is ", name_of(steering_.mode), "; run `tempoctl mode on` first");
  }
  taking_turns_ = policies;
  ask_all();
}

std::optional<std::uint64_t> TableBoard::give_turn(Policy policy) {
  const std::lock_guard lock(mutex_);
  bool solved = true;
  for_each_cell([&](Cell& cell, int, int) {
    solved &= cell.solutions.empty() || cell.solutions.contains(policy);
  });
  if (!solved) return std::nullopt;
  turn_ = policy;
  for_each_cell([&](Cell& cell, int, int layer) { serve(cell, layer); });
  changed_ = true;  // versions tell the turns apart, even where the tables are the same
  return version_ + 1;
}

// The group's own tables return at once if they are at hand, and even if it has just been frozen.
void TableBoard::end_turns() {
  const std::lock_guard lock(mutex_);
  taking_turns_.reset();
  turn_.reset();
  for_each_cell([&](Cell& cell, int, int layer) { serve(cell, layer); });
  ask_all();
}

std::set<Policy> TableBoard::wanted_for(int layer) const {
  std::set<Policy> wanted{steering_.policy_of_layer(layer)};
  if (taking_turns_) wanted.insert(taking_turns_->begin(), taking_turns_->end());
  return wanted;
}

void TableBoard::for_each_cell(const std::function<void(Cell&, int, int)>& visit) {
  for (int size_class = 0; size_class < kSizeClasses; ++size_class) {
    for (int layer = 0; layer < shape_.layers; ++layer) {
      visit(classes_[size_class].cells[layer], size_class, layer);
    }
  }
}

void TableBoard::ask_all() {
  for_each_cell([this](Cell&, int size_class, int layer) { ask(size_class, layer); });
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

void TableBoard::ask(int size_class, int layer) {
  Cell& cell = classes_[size_class].cells[layer];
  if (!cell.history || !placements_[layer] || !steering_.solves()) return;
  if (cell.asked++ == cell.answered) cell.waiting_since = Clock::now();
  solves_dropped_ += pool_.submit(&cell, job_for(&TableBoard::solve, size_class, layer));
}

// The job holds no data. It reads the cell when it starts, so what it solves is never stale.
SolverPool::Job TableBoard::job_for(void (TableBoard::*work)(int, int), int size_class, int layer) {
  return [board = weak_from_this(), work, size_class, layer] {
    try {
      if (const auto alive = board.lock()) std::invoke(work, *alive, size_class, layer);
    } catch (const std::exception& error) {
      spdlog::error("layer {} keeps its table, because a solve failed: {}", layer, error.what());
    }
  };
}

void TableBoard::solve(int size_class, int layer) {
  start_trials(size_class, layer);
  std::unique_lock lock(mutex_);
  Cell& cell = classes_[size_class].cells[layer];
  const std::uint64_t asked = cell.asked;
  const PackedHistory packed = *cell.history;
  const std::set<Policy> wanted = wanted_for(layer);
  const auto costs = costs_;
  const auto placement = placements_[layer];
  const bool is_latched = agreement_ == kLatched;
  Solutions before = cell.solutions;
  cell.has_new_batches = false;
  lock.unlock();

  const History history = packed.unpacked();
  const Cluster& cluster = costs->clusters[size_class];
  Solutions solutions;
  bool leaves_chore = false;
  for (const Policy policy : wanted) {
    const auto start = Clock::now();
    const Solved* last = before[policy].get();
    const bool warm = last != nullptr && last->costs == costs && last->placement == placement;
    // Once latched, same-step goes on from its own tables, with no new trial.
    const Policy rule = is_latched && policy == Policy::kSameStep ? Policy::kTempo : policy;
    // Cold solves come for all cells at once, which would all hold a second history.
    Plan plan = warm ? choose_plan(rule, shape_.baseline, *placement, cluster, history, &last->plan)
                     : refresh_plan(rule, shape_.baseline, *placement, cluster, history, nullptr);
    if (is_latched) plan.search = {};
    Solved solved{costs, placement, std::move(plan), microseconds_since(start)};
    if (solved.plan.trial.is_over) {
      solved.chosen_from = packed;
      leaves_chore = true;
    }
    solutions[policy] = std::make_shared<Solved>(std::move(solved));
  }

  lock.lock();
  cell.answered = asked;
  cell.waiting_since = Clock::now();
  for (const auto& [policy, solved] : solutions) {
    ++solves_;
    solve_us_ += solved->solve_us;
  }
  if (wanted == wanted_for(layer) && costs == costs_ && placement == placements_[layer] &&
      steering_.solves()) {
    cell.solutions = std::move(solutions);
    last_solve_ = Clock::now();
    serve(cell, layer);
    if (leaves_chore)
      pool_.submit_chore(&cell, job_for(&TableBoard::start_trials, size_class, layer));
  } else {
    ++solves_dropped_;  // the change has asked for another, if one is wanted
  }
}

// Fitting the next challenger changes no table, so no table waits for it.
void TableBoard::start_trials(int size_class, int layer) {
  std::unique_lock lock(mutex_);
  const Solutions solutions = classes_[size_class].cells[layer].solutions;
  for (const auto& [policy, solved] : solutions) {
    if (!solved->chosen_from) continue;
    lock.unlock();
    const auto start = Clock::now();
    start_next_trial(*solved->placement, solved->costs->clusters[size_class],
                     std::exchange(solved->chosen_from, std::nullopt)->unpacked(),
                     solved->plan.trial);
    const double took_us = microseconds_since(start);
    lock.lock();
    solved->solve_us += took_us;
    solve_us_ += took_us;
  }
}

// A cell keeps its table until the one that should replace it is solved.
void TableBoard::serve(Cell& cell, int layer) {
  const auto found = cell.solutions.find(turn_.value_or(steering_.policy_of_layer(layer)));
  if (found == cell.solutions.end()) return;
  const Solved& solved = *found->second;
  const Solved* before = cell.served.get();
  const bool had_table = before != nullptr && before->plan.must_be_sent();
  const bool same = !solved.plan.must_be_sent()
                        ? !had_table
                        : had_table && before->placement == solved.placement &&
                              before->plan.table == solved.plan.table &&
                              before->plan.search.rounds() == solved.plan.search.rounds() &&
                              (!solved.plan.search.rounds() || before->costs == solved.costs);
  if (!same) {
    cell.version = version_ + 1;
    changed_ = true;
  }
  cell.served = found->second;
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
        sources.push_back(steering_.mode == Mode::kOn ? cell.served : nullptr);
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
    if (const auto rounds = solved.plan.search.rounds()) {
      row.search = search_words(placement, solved.costs->clusters[size_class], *rounds);
    }
  }
  return row;
}

// The ranks behind a reporter share one row. Only the nearest rule would give them different ones,
// and their mean loads every slot alike.
Shares TableBoard::shares_for(int reporter, const Solved& solved, int size_class) const {
  const Table& table = solved.plan.table;
  const Cluster& cluster = solved.costs->clusters[size_class];
  if (!table.nearest) return table.for_rank(*solved.placement, cluster, reporter);
  const int ranks = shape_.ranks_behind(reporter);
  Shares mean(shape_.slots);
  for (int rank = reporter; rank < reporter + ranks; ++rank) {
    const Shares own = table.for_rank(*solved.placement, cluster, rank);
    for (int slot = 0; slot < shape_.slots; ++slot) mean[slot] += own[slot] / ranks;
  }
  return mean;
}

}  // namespace tempod::inline server
