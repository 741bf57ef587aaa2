#include "daemon/server/core/step_assembler.h"

#include <algorithm>
#include <numeric>

#include "proto/rules/size_class.h"

namespace tempod::inline server {
namespace {

std::size_t step_bytes(const GroupShape& shape) {
  return shape.step_counts() * shape.nodes() * sizeof(Count);
}

std::size_t most_open_steps(const GroupShape& shape) {
  constexpr std::size_t kBytes = 256 << 20;
  static_assert(kBytes >= 4 * sizeof(Count) * kMaxGroupCounts, "any group can have a few");
  return std::min(kBytes / step_bytes(shape), StepAssembler::kMaxOpenSteps);
}

}  // namespace

std::int64_t StepAssembler::most_bytes(const GroupShape& shape) {
  return static_cast<std::int64_t>(most_open_steps(shape) * step_bytes(shape));
}

StepAssembler::StepAssembler(const GroupShape& shape,
                             std::function<void(const WholeStep&)> on_whole)
    : shape_(shape), on_whole_(std::move(on_whole)), live_(shape.ranks) {}

void StepAssembler::set_live(int rank, bool live) {
  live_[rank] = live;
  for (auto step = open_.begin(); step != open_.end();) close_if_whole(step++);
}

void StepAssembler::add(int rank, const StepReport& report, Clock::time_point now) {
  validate(report);
  // An engine may use a number twice; each rank's second report then makes a second step.
  auto step = std::ranges::find_if(open_, [&](const OpenStep& each) {
    return each.step == report.step && !each.reported[rank];
  });
  if (step == open_.end()) step = open(report, now);
  step->reported[rank] = true;
  step->sizes_differ |= step->sum.size_class != size_class_of(report.group_tokens, shape_.ranks);
  step->sum.ranks += shape_.ranks_behind(rank);

  const int experts = shape_.experts;
  const int node = rank / shape_.ranks_per_node;
  for (int pass = 0; pass < shape_.micro_batches * shape_.layers; ++pass) {
    const Count* from = &report.counts[pass * experts];
    Count* to = &step->sum.counts[(pass * shape_.nodes() + node) * experts];
    for (int expert = 0; expert < experts; ++expert) {
      to[expert] += std::min<Count>(from[expert], ~to[expert]);  // saturates
    }
  }
  close_if_whole(step);
}

void StepAssembler::expire(Clock::time_point now) {
  while (!open_.empty() && open_.front().deadline <= now) drop_oldest();
}

std::string StepAssembler::drop_reason() const { return dropped_in_a_row_ >= 3 ? last_cause_ : ""; }

void StepAssembler::validate(const StepReport& report) const {
  if (report.counts.size() != shape_.step_counts()) {
    refuse("step ", report.step, " has ", report.counts.size(), " counts; send ",
           shape_.step_counts(), " (micro_batches times layers times experts)");
  }
  const std::int64_t most = std::int64_t{kMaxTokensPerRank} * kMaxTopK * shape_.ranks_per_reporter;
  for (int pass = 0; pass < shape_.micro_batches * shape_.layers; ++pass) {
    const auto row = report.counts.subspan(pass * shape_.experts, shape_.experts);
    const std::int64_t picks = std::accumulate(row.begin(), row.end(), std::int64_t{0});
    if (picks > most) {
      refuse("the counts of layer ", pass % shape_.layers, " in step ", report.step, " add up to ",
             picks, ", past the limit of ", most, "; send one step's counts, not totals");
    }
  }
}

StepAssembler::Steps::iterator StepAssembler::open(const StepReport& report,
                                                   Clock::time_point now) {
  if (open_.size() == most_open_steps(shape_)) drop_oldest();
  return open_.insert(
      open_.end(), {.step = report.step,
                    .deadline = now + kDeadline,
                    .reported = std::vector<bool>(shape_.ranks),
                    .sizes_differ = false,
                    .sum = {.size_class = size_class_of(report.group_tokens, shape_.ranks),
                            .group_tokens = report.group_tokens,
                            .counts = std::vector<Count>(shape_.step_counts() * shape_.nodes())}});
}

int StepAssembler::first_missing_rank(const OpenStep& step) const {
  for (int rank = 0; rank < shape_.ranks; ++rank) {
    if (live_[rank] && !step.reported[rank]) return rank;
  }
  return -1;
}

void StepAssembler::close_if_whole(Steps::iterator step) {
  if (first_missing_rank(*step) >= 0) return;
  if (step->sizes_differ) {
    return drop(step, "ranks disagree on group_tokens; pass the whole group's total on every rank");
  }
  try {
    on_whole_(step->sum);
  } catch (const std::bad_alloc&) {  // a session's destructor may be the caller
    return drop(step, "tempod is out of memory; give it more, or lower memory_mb");
  }
  open_.erase(step);
  dropped_in_a_row_ = 0;
}

void StepAssembler::drop_oldest() {
  drop(open_.begin(), "rank " + std::to_string(first_missing_rank(open_.front())) +
                          " does not report them; every rank, idle ones too, must begin and end "
                          "each step, with the same number");
}

void StepAssembler::drop(Steps::iterator step, std::string cause) {
  last_cause_ = std::move(cause);
  ++dropped_;
  dropped_in_a_row_ = std::min(dropped_in_a_row_ + 1, 1 << 20);
  open_.erase(step);
}

}  // namespace tempod::inline server
